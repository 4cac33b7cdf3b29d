"""The metric-learning methods beside Table 1's agents, in the key-door maze."""

from regret import Results, Study, exact_metric
from regret.exhibits import Exhibits, Symbol
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS, METHODS

_TRAIN = "KeyDoorTrain"
_TABLE_1 = ("Identity", "HideColors", "HideDoor")


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        _TRAIN,
        "KeyDoorTest",
        agents={name: {"prefilter": name} for name in _TABLE_1}
        | {label: {"recognition": name} for label, name in METHODS.items()},
        seeds=design.options["seeds"],
        exhibits=_exhibits,
    )


def _exhibits(results: Results) -> Exhibits:
    runs, metric = results.to_frame(), exact_metric(_TRAIN)
    runs["agreement"] = [
        metric.agreement(row.retrained_agent(seed)).spearman
        for row in results
        for seed in row.to_frame()["seed"]
    ]
    symbols = {key: Symbol(key) for key in ("R", *show.SPLIT, "GR_rec_paper")}
    columns = {**symbols, "agreement": "Agreement"}
    caption = (
        "PPO in the key-door maze. Agreement is Spearman's correlation between Euclidean latent "
        "distance and the exact bisimulation metric of the training maze."
    )
    runs = runs.astype({"agreement": float})
    return {"maze": show.means_table(runs, columns, caption), "split": results.plot()}


STUDY = Study.by_preset(_declare)
