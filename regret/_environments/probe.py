"""A short look at an environment, so that mistakes surface before training."""

import hashlib
import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import ObservationWrapper, spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from regret._base.errors import InputError, RunError, describe
from regret._base.seeding import seeded
from regret._environments.entries import layout_of
from regret._environments.source import Source, portable
from regret._environments.stepping import MAX_STEPS, Stepper, endless
from regret._environments.traits import Env, Traits, Wrap, layers, step_limit, traits_of
from regret._spaces.layout import Layout

_SAMPLES = 32


@dataclass(frozen=True)
class Probe:
    """What a few random steps showed."""

    label: str
    observation_space: spaces.Box | spaces.Discrete
    action_space: spaces.Box | spaces.Discrete
    layout: Layout | None
    """Set where observations are the packed entries of a `Dict` or `Tuple`."""
    traits: Traits
    observations: NDArray[Any]
    behaviour: str
    """A hash of those steps. It covers what source code cannot, such as a data file."""
    classes: tuple[type, ...]
    """Of the environment and its wrappers."""
    registered: tuple[EnvSpec, ...]
    action_repeat: int
    step_limit: int | None

    def pays_like(self, other: "Probe") -> bool:
        """Whether both are one kind of task with one step limit, however it is shown."""
        ours, theirs = (
            [kind for kind in probe.classes if not issubclass(kind, ObservationWrapper)]
            for probe in (self, other)
        )
        return ours == theirs and self.step_limit == other.step_limit


def probe(source: Source, wrap: Wrap | None = None, *, discount: float = 1.0) -> Probe:
    """Build the environment, check its spaces, and check that its episodes end."""
    try:
        with seeded(0, "probe"):
            env = source.make()
            with closing(wrap(env) if wrap else env) as env:
                return _probe(env, source.label, must_end=discount == 1)
    except InputError:
        raise
    except RunError as error:
        raise InputError(str(error)) from error
    except Exception as error:
        raise InputError(
            f"The environment {source.label} failed when built and stepped ({describe(error)}). "
            "Check its arguments, and that it passes gymnasium.utils.env_checker.check_env."
        ) from error


def check_pair(train: Probe, test: Probe) -> None:
    """One agent must be able to run in both."""
    if train.action_space != test.action_space:
        raise InputError(
            f"The training environment acts in {train.action_space} but the test environment "
            f"acts in {test.action_space}, so one head cannot run in both. Align them with a "
            "gymnasium.ActionWrapper."
        )
    if train.layout and test.layout and train.layout.outline != test.layout.outline:
        raise InputError(
            f"The training environment shows {train.layout.outline} but the test environment "
            f"shows {test.layout.outline}, so one encoder cannot run in both. Choose the same "
            "entries in one order with --obs-key KEY,KEY."
        )
    seen, shown = train.observation_space, test.observation_space
    both_boxes = isinstance(seen, spaces.Box) and isinstance(shown, spaces.Box)
    if seen.shape != shown.shape or (not both_boxes and seen != shown):
        raise InputError(
            f"The training environment shows {_brief(seen)} but the test environment shows "
            f"{_brief(shown)}, so one encoder cannot run in both. Align them with a "
            "gymnasium.ObservationWrapper."
        )


def random_action(space: spaces.Space[Any], rng: np.random.Generator) -> Any:
    """Uniform over the actions, as `Stepper` takes them; normal where a `Box` has no bound."""
    if isinstance(space, spaces.Discrete):
        return rng.integers(space.n)
    assert isinstance(space, spaces.Box)
    if space.is_bounded():
        return rng.uniform(space.low, space.high)
    return rng.standard_normal(space.shape)


def _probe(env: Env, label: str, *, must_end: bool) -> Probe:
    observation_space, action_space = env.observation_space, env.action_space
    if not isinstance(action_space, spaces.Box | spaces.Discrete):
        raise InputError(
            f"{label} acts in {action_space}, but heads act in Discrete or Box spaces. "
            "Convert it with a gymnasium.ActionWrapper."
        )
    if not isinstance(observation_space, spaces.Box | spaces.Discrete):
        raise InputError(f"{label} shows {observation_space}. Make that a Box with a wrapper.")
    stepper, rng = Stepper(env, label, limit=math.inf), np.random.default_rng(0)
    observations, rewards = [stepper.reset(0)], []
    if observations[0].shape != observation_space.shape:
        raise InputError(
            f"{label} declares observations of shape {observation_space.shape} but returned "
            f"{observations[0].shape}. Correct its observation_space."
        )
    ends = not must_end or step_limit(env) is not None
    while len(observations) < _SAMPLES or not ends:
        observation, reward, terminated, truncated = stepper.step(random_action(action_space, rng))
        if terminated or truncated:
            observation, ends = stepper.reset(len(observations)), True
        if len(observations) < _SAMPLES:
            observations.append(observation)
            rewards.append(reward)
        if stepper.steps >= MAX_STEPS and not ends:
            raise InputError(endless(label))
    sample = np.stack(observations)
    behaviour = hashlib.sha256(sample.tobytes() + np.array(rewards).tobytes()).hexdigest()
    spec = env.unwrapped.spec
    return Probe(
        label=label,
        observation_space=observation_space,
        action_space=action_space,
        layout=layout_of(env),
        traits=traits_of(env),
        observations=sample,
        behaviour=behaviour,
        classes=tuple(map(type, layers(env))),
        registered=(portable(gym.registry[spec.id]),) if spec and spec.id in gym.registry else (),
        step_limit=step_limit(env),
        action_repeat=getattr(env.unwrapped, "action_repeat", 1),
    )


def _brief(space: spaces.Space[Any]) -> str:
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)
