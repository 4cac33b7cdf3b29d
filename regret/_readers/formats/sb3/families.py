"""The kinds of Stable-Baselines3 policy that can be read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from regret._base.errors import InputError
from regret._readers.formats.sb3 import networks

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy


@dataclass(frozen=True)
class Family:
    """The algorithms that share a policy class."""

    module: str
    classes: tuple[str, ...]
    """Those that a zip may name, since they only describe a network. The rest extend the first."""
    algorithms: Mapping[str, str]
    """Each with a setting that it saves and those after it do not."""
    actor: Callable[..., networks.Actor]
    """The acting layers of such a policy."""
    scores: Callable[..., Tensor] | None = None
    """Its logits or Q-values, by the library's own code, where actions are discrete."""

    def algorithm(self, settings: Collection[str]) -> str | None:
        return next((name for name, mark in self.algorithms.items() if mark in settings), None)


FAMILIES = (
    Family(
        "stable_baselines3.common.policies",
        ("ActorCriticPolicy", "ActorCriticCnnPolicy"),
        {"PPO": "clip_range", "A2C": "vf_coef"},
        networks.actor_critic,
        networks.logits,
    ),
    Family(
        "stable_baselines3.dqn.policies",
        ("DQNPolicy", "CnnPolicy"),
        {"DQN": "exploration_rate"},
        networks.q_network,
        networks.q_values,
    ),
    Family(
        "stable_baselines3.sac.policies",
        ("SACPolicy", "CnnPolicy"),
        {"SAC": "target_entropy"},
        networks.squashed_gaussian,
    ),
)


def family_of(policy: "BasePolicy", name: object) -> Family:
    """That of the nearest base class which has one."""
    for base in type(policy).__mro__:
        for family in FAMILIES:
            if (base.__module__, base.__name__) == (family.module, family.classes[0]):
                return family
    raise unsupported(name, type(policy).__name__)


def unsupported(name: object, policy: str) -> InputError:
    known = ", ".join(algorithm for family in FAMILIES for algorithm in family.algorithms)
    return InputError(
        f"{name} holds the policy {policy}, but only those of {known} can be cut. Load it "
        "yourself and pass its halves to regret.Agent(encoder, head)."
    )
