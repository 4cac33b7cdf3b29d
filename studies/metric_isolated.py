"""Encoders that learn from one SAC agent's batches and never act, each by one kind of loss."""

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS

_BASELINES = ("critic-loss", "self-prediction", "reward-prediction", "deepmdp")
_METRICS = ("dbc", "dbc-normed", "mico", "simsr", "simsr:self_prediction=1")
_WITH_LAYERNORM = tuple(f"{name}:normalisation=layernorm" for name in ("deepmdp", "dbc", "mico"))


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        test={task: design.noisy(task) for task in design.tasks[: design.cases]},
        recognition="none:normalisation=layernorm",
        isolated=_BASELINES + _METRICS + _WITH_LAYERNORM,
        exhibits=_exhibits,
        **design.options,
    )


def _exhibits(results: Results) -> Exhibits:
    runs = results.to_frame()
    runs["agent"] = runs["agent"].str.removesuffix(" (isolated)")
    columns = show.DENOISING | {"V_retrained": "New head's return", "GR_rec": show.SPLIT["GR_rec"]}
    tasks = ", ".join(runs["test"].unique())
    caption = f"Isolated encoders in {tasks}, frozen and tested under stronger noise."
    return {
        "isolated": show.means_table(runs, columns, caption),
        "correlation": show.correlation_table(runs),
        "denoising": show.denoising_figure(runs),
    }


STUDY = Study.by_preset(_declare)
