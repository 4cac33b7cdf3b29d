"""The kinds of Stable-Baselines3 policy that can be read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from regret._base.errors import InputError
from regret._readers.formats.sb3 import networks

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy

_VARIANTS = ("CnnPolicy", "MultiInputPolicy")


@dataclass(frozen=True)
class Family:
    """The algorithms that share a policy class."""

    module: str
    classes: tuple[str, ...]
    """Those that a zip may name, since they only describe a network. The rest extend the first."""
    algorithms: Mapping[str, str]
    """Each with a setting that is zero or absent in those after it."""
    actor: Callable[..., networks.Actor]
    """The acting layers of such a policy."""
    scores: Callable[..., Tensor] | None = None
    """Its logits or Q-values, by the library's own code, for a `Discrete` space.
    Without them, greedy actions are compared."""
    masks: bool = False
    """Whether it obeys the environment's action mask."""

    def algorithm(self, settings: Mapping[str, object]) -> str | None:
        marks = self.algorithms.items()
        return next((name for name, mark in marks if settings.get(mark) not in (None, 0)), None)


FAMILIES = (
    Family(
        "stable_baselines3.common.policies",
        ("ActorCriticPolicy", "ActorCriticCnnPolicy", "MultiInputActorCriticPolicy"),
        {"TRPO": "cg_damping", "PPO": "clip_range", "A2C": "n_steps"},
        networks.actor_critic,
        networks.logits,
    ),
    Family(
        "sb3_contrib.common.maskable.policies",
        (
            "MaskableActorCriticPolicy",
            "MaskableActorCriticCnnPolicy",
            "MaskableMultiInputActorCriticPolicy",
        ),
        {"MaskablePPO": "clip_range"},
        networks.actor_critic,
        networks.logits,
        masks=True,
    ),
    Family(
        "sb3_contrib.common.recurrent.policies",
        (
            "RecurrentActorCriticPolicy",
            "RecurrentActorCriticCnnPolicy",
            "RecurrentMultiInputActorCriticPolicy",
        ),
        {"RecurrentPPO": "clip_range"},
        networks.recurrent,
        networks.logits_in_turn,
    ),
    Family(
        "stable_baselines3.dqn.policies",
        ("DQNPolicy", *_VARIANTS),
        {"DQN": "target_update_interval"},
        networks.q_network,
        networks.q_values,
    ),
    Family(
        "sb3_contrib.qrdqn.policies",
        ("QRDQNPolicy", *_VARIANTS),
        {"QRDQN": "target_update_interval"},
        networks.quantile_network,
        networks.mean_quantiles,
    ),
    Family(
        "stable_baselines3.sac.policies",
        ("SACPolicy", *_VARIANTS),
        {"SAC": "buffer_size"},
        networks.squashed_gaussian,
    ),
    Family(
        "sb3_contrib.tqc.policies",
        ("TQCPolicy", *_VARIANTS),
        {"TQC": "buffer_size"},
        networks.squashed_gaussian,
    ),
    Family(
        "sb3_contrib.crossq.policies",
        ("CrossQPolicy",),
        {"CrossQ": "buffer_size"},
        networks.squashed_gaussian,
    ),
    Family(
        "stable_baselines3.td3.policies",
        ("TD3Policy", *_VARIANTS),
        {"TD3": "target_noise_clip", "DDPG": "policy_delay"},
        networks.deterministic,
    ),
    Family(
        "sb3_contrib.ars.policies",
        ("ARSPolicy", "ARSLinearPolicy"),
        {"ARS": "n_delta"},
        networks.random_search,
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
