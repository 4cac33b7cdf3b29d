"""The metric-learning methods beside Table 1's agents, in the key-door maze."""

from functools import cache, partial

from regret import Result, Results, Study, exact_metric
from regret.exhibits import Exhibits, Symbol
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import DESIGNS, METHODS

_TRAIN = "KeyDoorTrain"
_TABLE_1 = ("Identity", "HideColors", "HideDoor")
_metric = cache(partial(exact_metric, _TRAIN))


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    return Study(
        _TRAIN,
        "KeyDoorTest",
        agents={name: {"prefilter": name} for name in _TABLE_1}
        | {label: {"recognition": name} for label, name in METHODS.items()},
        seeds=design.options["seeds"],
        facts=_facts,
        exhibits=_exhibits,
    )


def _facts(result: Result) -> dict[str, object]:
    encoders = map(result.retrained_agent, result.to_frame()["seed"])
    return {"agreement": [_metric().agreement(encoder).spearman for encoder in encoders]}


def _exhibits(results: Results) -> Exhibits:
    runs = results.to_frame()
    runs["agreement"] = [each for row in results for each in row.to_dict()["facts"]["agreement"]]
    symbols = {key: Symbol(key) for key in ("R", *show.SPLIT, "GR_rec_paper")}
    columns = {**symbols, "agreement": "Agreement"}
    caption = (
        "PPO in the key-door maze. Agreement is Spearman's correlation between Euclidean latent "
        "distance and the exact bisimulation metric of the training maze."
    )
    runs = runs.astype({"agreement": float})
    return {"maze": show.means_table(runs, columns, caption), "split": results.plot("split")}


STUDY = Study.by_preset(_declare)
