"""Likely causes of the differences from Figure 3, each changed alone, at p = 0.5."""

from regret import InputError, Results, Study
from regret.exhibits import Exhibits
from regret.studies._over_seeds import intervals

_CHANCE = 0.5


def _declare(preset: str) -> Study:
    if preset == "paper":
        raise InputError(
            "This study changes the standard preset. For the published one, run figure3."
        )
    quick = preset == "quick"
    minigrid = {"train": "Crossing", "random_actions": _CHANCE}
    pong = {"train": "PongTrain", "prefilter": "JustGameField"}
    agents = {
        "Minigrid, random actions, the agent's published steps": minigrid
        | {"steps": 8_192 if quick else 6_400_000},
        "Minigrid, random actions, four times the head's steps": minigrid
        | {"head_steps": 4_096 if quick else 1_600_000},
        # The mask is the encoder's, so V* stays that of the plain game.
        "Pong, masked before the scaler": pong | {"test_shift": f"mask:p={_CHANCE}", "optimal": 1},
        "Pong, masked, from unseen starts": pong | {"masking": _CHANCE, "test": "PongUnseenStarts"},
    }
    return Study(agents=agents, seeds=1 if quick else 5, protocol="paper", exhibits=_exhibits)


def _exhibits(results: Results) -> Exhibits:
    return {"minigrid": intervals(results[:2], {}), "pong": intervals(results[2:], {})}


STUDY = Study.by_preset(_declare)
