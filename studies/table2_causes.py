"""Three likely causes of the differences from Table 2, each changed alone."""

import torch
from torch import Tensor, nn

from regret import InputError, Results, Study
from regret.exhibits import Exhibits
from regret.studies._over_seeds import intervals


class TallCounter(nn.Module):
    """Show the counter five times as high, since a picture's edge barely reaches its features."""

    def forward(self, observations: Tensor) -> Tensor:
        above = observations[:, :, :2].repeat(1, 1, 4, 1)
        above[:, 1::2] = 0  # The distractions' channels.
        return torch.cat([above, observations], 2)


def _declare(preset: str) -> Study:
    if preset == "paper":
        raise InputError(
            "This study changes the standard preset. For the published one, run table2."
        )
    quick = preset == "quick"
    agents = {
        "Identity, new distractions, four times the head's steps": {
            "test": "PongNewDistractions",
            "head_steps": 4_096 if quick else 600_000,
        },
        "Identity, unseen starts, a taller counter": {
            "prefilter": TallCounter(),
            "test": "PongUnseenStarts",
        },
        "Identity, unseen starts, four times the agent's steps": {
            "test": "PongUnseenStarts",
            "steps": 4_096 if quick else 1_000_000,
        },
    }
    seeds = 1 if quick else 3
    return Study("PongTrain", agents=agents, seeds=seeds, protocol="paper", exhibits=_exhibits)


def _exhibits(results: Results) -> Exhibits:
    return {"causes": intervals(results, {})}


STUDY = Study.by_preset(_declare)
