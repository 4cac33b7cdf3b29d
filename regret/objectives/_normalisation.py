"""The layer that an objective puts after an encoder."""

from torch import nn

from regret.objectives._latent_loss import bound
from regret.objectives._models import UnitLength
from regret.objectives._objective import Objective


def normalisation(
    objective: Objective, width: int, action_repeat: int = 1, *, pixels: bool = False
) -> nn.Module:
    """The layer after an encoder of `width` features. `pixels` makes LayerNorm the default."""
    kind = objective.normalisation
    if kind == "l2":
        return UnitLength()
    if kind.startswith("layernorm") or (pixels and kind != "none"):
        return nn.Sequential(nn.LayerNorm(width), bound(objective, action_repeat))
    return bound(objective, action_repeat)
