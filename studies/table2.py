"""Table 2: four Pong agents under unseen starts and under new distractions."""

from regret import Results, Study
from regret.exhibits import Exhibits
from regret.studies import _open_loop
from regret.studies._comparison import comparison
from regret.studies._over_seeds import intervals
from regret.studies._published import NEW_DISTRACTIONS, UNSEEN_STARTS

_PREFILTERS = ("Identity", "NoCounter", "JustGameField", "JustCounter")
_SEEDS = {"quick": 1, "standard": 5, "paper": 5}
# JustCounter's critic sees only the clock, so it cannot pass a win back to the shot that made it.
# With λ < 1 a miss, which comes sooner, counts for more, and the agent settles for a draw.
_BY_THE_CLOCK = {
    "learner": {"gae_lambda": 1, "rollout": 128, "entropy_scale": 0.01},
    "steps": 500_000,
}


def _declare(preset: str) -> Study:
    agents: dict[str, dict[str, object]] = {name: {"prefilter": name} for name in _PREFILTERS}
    tests: dict[str, dict[str, object]] = {
        "unseen starts": {"test": "PongUnseenStarts"},
        "new distractions": {"test": "PongNewDistractions"},
    }
    if preset == "standard":
        agents["JustCounter"] |= _BY_THE_CLOCK
        # All the searches would take hours more. Only new distractions leave a teacher.
        tests["unseen starts"]["search"] = ("paper", "fresh")
        tests["new distractions"]["search"] = ("paper", "realign", "imitate")
    return Study(
        "PongTrain",
        tests,
        agents=agents,
        seeds=_SEEDS[preset],
        control="none" if preset == "standard" else (),
        facts=_open_loop.facts,
        exhibits=_exhibits,
    )


def _exhibits(results: Results) -> Exhibits:
    starts, distractions = results[::2], results[1::2]
    return {
        "unseen-starts": comparison(starts, UNSEEN_STARTS, "Pong from unseen starts."),
        "new-distractions": comparison(distractions, NEW_DISTRACTIONS, "Pong, new distractions."),
        "unseen-starts-intervals": intervals(starts, UNSEEN_STARTS),
        "new-distractions-intervals": intervals(distractions, NEW_DISTRACTIONS),
        "just-counter": _open_loop.table(starts[_PREFILTERS.index("JustCounter")]),
        "split": results.plot("split"),
        "views": distractions.plot("views"),
    }


STUDY = Study.by_preset(_declare)

if __name__ == "__main__":
    print(STUDY.run())
