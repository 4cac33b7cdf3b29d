"""What an environment may state about itself, and how much of it survives its wrappers."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from regret._base.settings import Preset
from regret._base.types import Array

Env = gym.Env[Any, Any]
Wrap = Callable[[Env], Env]

_BOOKKEEPING = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)
_PURE = (
    wrappers.DtypeObservation,
    wrappers.FilterObservation,
    wrappers.FlattenObservation,
    wrappers.GrayscaleObservation,
    wrappers.RescaleObservation,
    wrappers.ReshapeObservation,
)
_HARMLESS = {"render", "close"}


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an environment knows about itself. Set it as the attribute `regret_traits`."""

    optimal: float | None = None
    """The best mean undiscounted return."""
    worst: float | None = None
    """The undiscounted return at the bottom of the scale."""
    max_reward: float | None = None
    """The most that one step can pay. A search stops once every step of every episode pays it."""
    max_steps: int | None = None
    """The step at which the environment truncates by itself."""
    finite: bool = False
    """A promise: `get_state()` returns a hashable value that holds the whole state but the step
    count, `set_state(state)` restores it at step 0, and all chance comes from `self.np_random`."""
    reward_scale: Callable[[int], float] | None = None
    """For a finite environment, what the reward of step t = 0, 1, ... is proportional to."""
    observation_key: str | None = None
    """The entry of a dictionary observation to use by default."""
    presets: Mapping[str, Preset] = field(default_factory=dict)
    """Its own `quick`, `standard` or `paper` settings."""
    draw: Callable[[Array], Array | None] | None = None
    """Turns an observation into an RGB picture for reports, or returns None."""


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def is_memoryless(wrapper: Env) -> bool:
    """Whether a wrapper is known to keep no state and no generator of its own."""
    return type(wrapper) in _BOOKKEEPING + _PURE or getattr(wrapper, "memoryless", False) is True


def changes_nothing(wrapper: Env) -> bool:
    """A shift at severity 0."""
    return getattr(wrapper, "changes", None) == frozenset()


def is_bookkeeping(wrapper: Env) -> bool:
    return type(wrapper) in _BOOKKEEPING or changes_nothing(wrapper)


def is_standard(wrapper: Env) -> bool:
    """Whether it is regret's own, or one of Gymnasium's that holds no surprise."""
    return type(wrapper) in _BOOKKEEPING + _PURE or type(wrapper).__module__.startswith("regret.")


def traits_of(env: Env) -> Traits:
    """The outermost declaration, less what the wrappers around it may have made untrue."""
    outside: list[Env] = []
    for layer in layers(env):
        traits = vars(layer).get("regret_traits") or getattr(type(layer), "regret_traits", None)
        if isinstance(traits, property):
            traits = traits.__get__(layer)
        if traits is not None:
            break
        outside.append(layer)
    else:
        return Traits()
    if not all(map(is_bookkeeping, outside)):
        traits = dataclasses.replace(traits, optimal=None)  # A wrapper may hide what it takes.
    if any(limit < (traits.max_steps or 0) for limit in _time_limits(outside)):
        traits = dataclasses.replace(traits, optimal=None)  # The best episode may be cut short.
    if not all(map(_keeps_rewards, outside)):
        traits = dataclasses.replace(traits, worst=None)  # It may change the rewards.
    if not all(_keeps_rewards(each) or _moves_stock_physics(each) for each in outside):
        traits = dataclasses.replace(traits, max_reward=None)
    redefined = _redefined(layer)
    if redefined - _HARMLESS and _inherits_from_us(layer):
        traits = dataclasses.replace(traits, optimal=None)
    if any("reward" in name for name in redefined):
        traits = dataclasses.replace(traits, optimal=None, worst=None, max_reward=None)
    if redefined & {"step", "reset"}:
        traits = dataclasses.replace(
            traits, optimal=None, worst=None, max_reward=None, finite=False
        )
    assert isinstance(traits, Traits)
    return traits


def step_limit(env: Env) -> int | None:
    """The longest an episode can last, where that is known."""
    return min(filter(None, [*_time_limits(layers(env)), traits_of(env).max_steps]), default=None)


def _time_limits(among: Iterable[Env]) -> list[int]:
    return [each._max_episode_steps for each in among if isinstance(each, wrappers.TimeLimit)]


def _keeps_rewards(wrapper: Env) -> bool:
    only_acts = getattr(wrapper, "changes", None) in (frozenset(), {"actions"})
    passive = only_acts or isinstance(wrapper, (gym.ObservationWrapper, *_BOOKKEEPING))
    return passive and getattr(wrapper.step, "__module__", "").startswith(("gymnasium.", "regret."))


def _moves_stock_physics(wrapper: Env) -> bool:
    """Among the attributes of a user's own environment, any may set what it pays."""
    stock = type(wrapper.unwrapped).__module__.startswith("gymnasium.")
    return stock and getattr(wrapper, "changes", None) == {"dynamics"}


def _inherits_from_us(env: Env) -> bool:
    """A user who declares traits on a base class knows its subclasses; ours cannot."""
    return any(cls.__module__.startswith("regret.") for cls in type(env).__mro__)


def _redefined(env: Env) -> set[str]:
    """The inherited methods that subclasses have replaced without declaring traits again."""
    names: set[str] = set()
    for cls in () if "regret_traits" in vars(env) else type(env).__mro__:
        if "regret_traits" in vars(cls):
            return {name for name in names if callable(getattr(cls, name, None))}
        names |= {name for name in vars(cls) if not name.startswith("__")}
    return set()
