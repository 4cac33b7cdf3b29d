"""What LayerNorm, self-prediction and a random projection do to metric-learning encoders."""

from dataclasses import replace

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS, METHODS

_BASIC = "simsr:successor=observed"


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    recognitions = {
        "SAC": "none",
        "SAC with LayerNorm": "none:normalisation=layernorm",
        "DeepMDP": "deepmdp",
        "DeepMDP with LayerNorm": "deepmdp:normalisation=layernorm",
        "SimSR": "simsr",
        "SimSR without self-prediction": "simsr:self_prediction=0",
        "SimSR-basic": _BASIC,
        "SimSR-basic without self-prediction": f"{_BASIC},self_prediction=0",
    }
    projected = ["SAC", "DeepMDP", "SimSR"]
    if preset == "paper":  # The case study trains under strong noise. The test is our own.
        design = replace(design, std=8.0, test_std=16.0)
        for label in ("DBC", "DBC-normed", "MICo", "RAP"):
            layers = "layernorm+max-norm" if label == "DBC-normed" else "layernorm"
            recognitions[label] = METHODS[label]
            recognitions[f"{label} with LayerNorm"] = f"{METHODS[label]}:normalisation={layers}"
        projected = [label for label in recognitions if label.endswith("LayerNorm")] + ["SimSR"]
    agents: dict[str, dict[str, object]] = {
        label: {"recognition": recognition} for label, recognition in recognitions.items()
    }
    for label in projected:
        agents[f"{label}, projected"] = agents[label] | design.shifts("random-projection")
    return Study(
        test={task: design.noisy(task) for task in design.tasks[: design.cases]},
        agents=agents,
        exhibits=_exhibits,
        **design.options,
    )


def _exhibits(results: Results) -> Exhibits:
    runs, columns = results.to_frame(), show.RETURN | show.DENOISING | show.SPLIT
    caption = f"One change at a time, in {', '.join(runs['test'].unique())}."
    return {
        "ablation": show.means_table(runs, columns, caption),
        "effects": show.seeds_figure(runs, {k: columns[k] for k in ("V_train", "DF", "GR_rec")}),
    }


STUDY = Study.by_preset(_declare)
