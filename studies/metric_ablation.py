"""What LayerNorm, self-prediction and a random projection do to metric-learning encoders."""

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS

_BASIC = "simsr:successor=observed"


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    task = design.tasks[0]
    projected = design.noisy(task, "random-projection")
    return Study(
        test={task: design.noisy(task)},
        agents={
            "SAC": {"recognition": "none"},
            "SAC with LayerNorm": {"recognition": "none:normalisation=layernorm"},
            "SAC, projected": {"recognition": "none", **projected},
            "DeepMDP": {"recognition": "deepmdp"},
            "DeepMDP with LayerNorm": {"recognition": "deepmdp:normalisation=layernorm"},
            "DeepMDP, projected": {"recognition": "deepmdp", **projected},
            "SimSR": {"recognition": "simsr"},
            "SimSR without self-prediction": {"recognition": "simsr:self_prediction=0"},
            "SimSR, projected": {"recognition": "simsr", **projected},
            "SimSR-basic": {"recognition": _BASIC},
            "SimSR-basic without self-prediction": {"recognition": f"{_BASIC},self_prediction=0"},
        },
        exhibits=_exhibits,
        **design.options,
    )


def _exhibits(results: Results) -> Exhibits:
    runs, columns = results.to_frame(), show.RETURN | show.DENOISING | show.SPLIT
    caption = f"One change at a time, in {runs['test'][0]}."
    return {
        "ablation": show.means_table(runs, columns, caption),
        "effects": show.seeds_figure(runs, {k: columns[k] for k in ("V_train", "DF", "GR_rec")}),
    }


STUDY = Study.by_preset(_declare)
