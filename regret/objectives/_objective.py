"""What an objective is made of, and the study's seven."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType

from torch import Tensor

from regret._base.errors import InputError
from regret._base.settings import check_choice, check_number
from regret.objectives import _distances as distances
from regret.objectives import _losses as losses

NORMALISATIONS = ("default", "none", "layernorm", "l2", "max-norm", "layernorm+max-norm")
FUNCTIONS = ("distance", "reward_distance", "transition_distance", "loss")


@dataclass(frozen=True, kw_only=True)
class Objective:
    """An auxiliary loss on an encoder φ. With no arguments it is no loss at all.

        metric · loss(D, c_R·d_R, c_T·d_T) + self_prediction · ZP + reward_prediction · RP

    Each transition i of a batch is paired with a random other, j. The distances map the rows of
    i, then those of j, to [B].
    """

    distance: Callable[[Tensor, Tensor], Tensor] | None = None
    """D, between latents. Without it there is no metric loss."""
    reward_distance: Callable[..., Tensor] = distances.l1_distance
    """d_R, between rewards [B, 1]."""
    transition_distance: Callable[..., Tensor] | None = None
    """d_T, between successors. Left out, it is `distance`."""
    loss: Callable[[Tensor, Tensor, Tensor], Tensor] = losses.huber_metric_loss
    successor: str = "observed"
    """What d_T compares: `observed` (the target encoder on the next observation), `sample` (a
    draw from the transition model) or `gaussian` (that model's mean and standard deviation)."""
    partner: str = "online"
    """Which encoder gives z_j: `online`, or `target`, which takes no gradient."""
    reward_spread: bool = False
    """Learn the reward's standard deviation, and give it to d_R after each reward."""
    reward_weight: float = 1.0
    """c_R"""
    transition_weight: float = 0.99
    """c_T"""

    metric: float = 0.5
    """The weight of the metric loss."""
    self_prediction: float = 0.0
    """The weight of ZP. At 0, a transition model that is still needed learns without moving φ."""
    reward_prediction: float = 0.0
    """The weight of RP."""
    reward_from: str = "action"
    """What RP reads: `action` (the latent and the action) or `sample` (a predicted successor)."""
    normalisation: str = "default"
    """`none`, `layernorm`, `l2`, `max-norm` or `layernorm+max-norm`. The `default` is none, but
    LayerNorm in SAC's pixel encoder, which `max-norm` keeps too."""

    width_factor: float = 1.0
    """Multiplies the number of SAC's features."""
    rate_factor: float = 1.0
    """Multiplies the learning rate of SAC's actor, critic and encoder."""

    def __post_init__(self) -> None:
        for name in ("metric", "self_prediction", "reward_prediction"):
            check_number(f"The objective's {name}", getattr(self, name), 0)
        for name in ("reward_weight", "width_factor", "rate_factor"):
            check_number(f"The objective's {name}", getattr(self, name), 1e-6)
        check_number("The objective's transition_weight", self.transition_weight, 0, 0.9999)
        check_choice("successor", self.successor, ("observed", "sample", "gaussian"))
        check_choice("partner", self.partner, ("online", "target"))
        check_choice("reward_from", self.reward_from, ("action", "sample"))
        check_choice("normalisation", self.normalisation, NORMALISATIONS)
        for name in FUNCTIONS:
            if (function := getattr(self, name)) is not None and not callable(function):
                raise InputError(f"The objective's {name} must be a function, not {function!r}.")
        if self.successor == "gaussian" and self.transition_distance is None:
            raise InputError(
                "An objective with successor='gaussian' needs a transition_distance that takes "
                "(mean_i, std_i, mean_j, std_j), such as regret.objectives.gaussian_distance."
            )

    @property
    def has_metric(self) -> bool:
        return self.distance is not None and self.metric > 0

    @property
    def has_loss(self) -> bool:
        """False where the objective at most normalises the features."""
        return self.has_metric or self.self_prediction > 0 or self.reward_prediction > 0

    def cap(self, action_repeat: int) -> float:
        """M = c_R·A / (1 − c_T): the largest distance, if each of A repeats pays from 0 to 1."""
        return self.reward_weight * action_repeat / (1 - self.transition_weight)


_DBC = Objective(
    distance=distances.huber_distance,
    reward_distance=distances.huber_distance,
    transition_distance=distances.gaussian_distance,
    loss=losses.squared_metric_loss,
    successor="gaussian",
    self_prediction=1.0,
    reward_prediction=1.0,
    reward_from="sample",
)

OBJECTIVES: Mapping[str, Objective] = MappingProxyType(
    {
        "none": Objective(),
        "deepmdp": Objective(self_prediction=1.0, reward_prediction=1.0),
        "dbc": _DBC,
        "dbc-normed": replace(
            _DBC, transition_distance=distances.gaussian_huber_distance, normalisation="max-norm"
        ),
        "mico": Objective(distance=distances.mico_distance, partner="target"),
        "simsr": Objective(
            distance=distances.cosine_distance,
            successor="sample",
            self_prediction=1.0,
            reward_from="sample",
            normalisation="l2",
        ),
        "rap": Objective(
            distance=partial(distances.mico_distance, beta=1e-6),
            reward_distance=distances.rap_reward_distance,
            transition_distance=distances.gaussian_distance,
            loss=losses.rap_metric_loss,
            successor="gaussian",
            reward_spread=True,
            self_prediction=1e-4,
            reward_prediction=1e-4,
            reward_from="sample",
            width_factor=2.0,
            rate_factor=0.5,
        ),
    }
)
"""The methods of the study, by name."""

DESCRIPTIONS = {
    "none": "No auxiliary loss.",
    "deepmdp": "Predict the next latent and the reward (Gelada et al., 2019).",
    "dbc": "A bisimulation metric on predicted successors (Zhang et al., 2021).",
    "dbc-normed": "DBC with bounded latents (Kemertas and Aumentado-Armstrong, 2021).",
    "mico": "A sampled behavioural distance, with no model (Castro et al., 2021).",
    "simsr": "Cosine distance on unit latents (Zang et al., 2022).",
    "rap": "A distance corrected for reward variance (Chen and Pan, 2022).",
}
