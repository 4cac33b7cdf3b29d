"""Seven metric-learning methods under noise: does denoising predict recognition regret?"""

from functools import partial

from regret import Study
from regret.studies._metric_design import AGENTS, DESIGNS
from regret.studies._metric_effects import benchmark

_CAPTION = "Return under the training noise, and regret under stronger noise."


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        test={task: design.noisy(task) for task in design.tasks},
        agents=AGENTS,
        exhibits=partial(benchmark, most=design.most, caption=_CAPTION),
        **design.options,
    )


STUDY = Study.by_preset(_declare)
