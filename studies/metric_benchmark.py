"""Seven metric-learning methods under noise: does denoising predict recognition regret?"""

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import AGENTS, DESIGNS


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        test={task: design.noisy(task) for task in design.tasks},
        agents=AGENTS,
        exhibits=_exhibits,
        **design.options,
    )


def _exhibits(results: Results) -> Exhibits:
    caption = "Return under the training noise, and regret under stronger noise."
    return show.benchmark(results.to_frame(), caption)


STUDY = Study.by_preset(_declare)
