"""Seven metric-learning methods under noise: does denoising predict recognition regret?"""

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS, METHODS


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        test={task: design.noisy(task) for task in design.tasks},
        agents={label: {"recognition": name} for label, name in {"SAC": "none", **METHODS}.items()},
        exhibits=_exhibits,
        **design.options,
    )


def _exhibits(results: Results) -> Exhibits:
    runs, columns = results.to_frame(), show.RETURN | show.DENOISING | show.SPLIT
    caption = "Return under the training noise, and regret under stronger noise."
    return {
        "benchmark": show.means_table(runs, columns, caption),
        "correlation": show.correlation_table(runs),
        "denoising": show.denoising_figure(runs),
    }


STUDY = Study.by_preset(_declare)
