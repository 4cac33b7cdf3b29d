"""Seven metric-learning methods under noise: does denoising predict recognition regret?"""

from functools import partial

from regret import Study
from regret.studies._metric_design import AGENTS, DESIGNS
from regret.studies._metric_effects import benchmark

_CAPTION = "Return under the training noise, and regret under stronger noise."


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    # Its agents are those of metric-noise. It asks for no verdicts, so it needs no controls.
    options = {**design.options, "seeds": design.sweep_seeds, "control": "none"}
    if preset == "standard":
        options["head_steps"] = 4_000  # Given, so that it does not grow.
    return Study(
        test={task: design.noisy(task) for task in design.tasks},
        agents=AGENTS,
        exhibits=partial(benchmark, most=design.most, caption=_CAPTION),
        **options,
    )


STUDY = Study.by_preset(_declare)
