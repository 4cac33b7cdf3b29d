"""What an environment may state about itself, and how much of it survives its wrappers."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium import wrappers
from numpy.typing import NDArray

from regret._base.settings import Preset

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


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an environment knows about itself. Set it as the attribute `regret_traits`."""

    optimal: float | None = None
    """The best mean undiscounted return."""
    worst: float | None = None
    """The undiscounted return at the bottom of the scale."""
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
    draw: Callable[[NDArray[Any]], NDArray[Any] | None] | None = None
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
    if any(type(wrapper) not in _BOOKKEEPING for wrapper in outside):
        traits = dataclasses.replace(traits, optimal=None)  # A wrapper may hide what it takes.
    if any(limit < (traits.max_steps or 0) for limit in _time_limits(outside)):
        traits = dataclasses.replace(traits, optimal=None)  # The best episode may be cut short.
    if not all(isinstance(wrapper, (gym.ObservationWrapper, *_BOOKKEEPING)) for wrapper in outside):
        traits = dataclasses.replace(traits, worst=None)  # It may change the rewards.
    if _changes_inherited_rules(layer):
        traits = dataclasses.replace(traits, optimal=None, worst=None, finite=False)
    assert isinstance(traits, Traits)
    return traits


def step_limit(env: Env) -> int | None:
    """The longest an episode can last, where that is known."""
    return min(filter(None, [*_time_limits(layers(env)), traits_of(env).max_steps]), default=None)


def _time_limits(among: Iterable[Env]) -> list[int]:
    return [each._max_episode_steps for each in among if isinstance(each, wrappers.TimeLimit)]


def _changes_inherited_rules(env: Env) -> bool:
    """Whether a subclass redefines `step` or `reset` without declaring traits again."""
    if "regret_traits" in vars(env):
        return False
    for cls in type(env).__mro__:
        if "regret_traits" in vars(cls):
            break
        if vars(cls).keys() & {"step", "reset"}:
            return True
    return False
