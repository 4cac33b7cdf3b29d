"""A few random steps in an environment, so that mistakes surface before training."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, spaces
from gymnasium.envs.registration import EnvSpec

from regret._base.errors import InputError, RunError, describe
from regret._base.limits import check_observation
from regret._base.seeding import seeded
from regret._base.types import Array, Json
from regret._environments import remarks
from regret._environments.copies import (
    STEPS,
    Agreement,
    NotSideBySide,
    Play,
    compare,
    seed_warnings,
)
from regret._environments.entries import Packed, SelectKey, layout_of
from regret._environments.normalisers import Normaliser, normaliser_of
from regret._environments.returns import TrainingAids
from regret._environments.shift import Shift
from regret._environments.source import Source, portable
from regret._environments.stepping import MAX_STEPS, endless
from regret._environments.traits import (
    Env,
    Traits,
    Wrap,
    is_bookkeeping,
    layers,
    step_limit,
    traits_of,
)
from regret._environments.wrapped import effects_of
from regret._runs.ownership import is_users
from regret._spaces.layout import Layout, Space

_LONGEST = 256


@dataclass(frozen=True)
class Probe:
    """What a few random steps showed."""

    label: str
    observation_space: spaces.Box | spaces.Discrete
    action_space: Space
    layout: Layout | None
    """Set where observations are the packed entries of a `Dict` or `Tuple`."""
    traits: Traits
    observations: Array
    behaviour: str
    """A hash of those steps. It covers what source code cannot, such as a data file."""
    classes: tuple[type, ...]
    """Of the environment and its wrappers."""
    registered: tuple[EnvSpec, ...]
    action_repeat: int
    step_limit: int | None

    rules: tuple[type, ...]
    """Those of `classes` that may change what is paid for."""
    repeats: bool
    """Whether the same seeds and actions give the same episodes in a new copy."""
    masked: bool
    """Whether it says which actions are allowed."""
    normaliser: Normaliser | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    facts: Json

    @property
    def keyed(self) -> bool:
        """Whether what is observed comes from entries."""
        return Packed in self.classes or SelectKey in self.classes

    def pays_like(self, other: "Probe") -> bool:
        """Whether both are one kind of task with one step limit, however it is shown or steered."""
        return self.rules == other.rules and self.step_limit == other.step_limit


def probe(
    source: Source, wrap: Wrap | None = None, *, discount: float = 1.0, side_by_side: bool = True
) -> Probe:
    """Build the environment, check its spaces, its episodes and its wrappers, and describe it.

    Args:
        side_by_side: Whether several copies will be alive at once.
    """
    label = source.label
    with _explained(label), seeded(0, "probe"), ExitStack() as stack:

        def build() -> Env:
            with seeded(0, "build"):
                return stack.enter_context(source.opened(wrap))

        env = build()
        shows = _observation_space(env, label)
        with seeded(0, "play"):
            play = _played(env, label, must_end=discount == 1)
        normaliser = normaliser_of(env)
        try:
            agreement = compare(play, build) if side_by_side else Agreement.SAME
        except NotSideBySide:
            effects_of(env).check(source.undone, label)  # A wrapper may be the cause.
            raise
        warnings = [*seed_warnings(env, label), *remarks.bound_warnings(env, label)]
        if agreement is not Agreement.SAME:
            warnings.append(agreement.value.format(label))
        effects = effects_of(env)
        effects.check(source.undone, label)
        text = remarks.text_notes(env, label, key_chosen=source.observation_key is not None)
        notes = [*source.notes, *text, *remarks.bound_notes(env, label)]
        notes += effects.notes(source.undone, label)
        if play.masked or not source.masks:
            notes.append(remarks.mask_note(label, obeyed=source.masks))
        if normaliser is not None:
            notes.append(remarks.normaliser_note(label, normaliser))
        spec = gym.registry.get(env.unwrapped.spec.id) if env.unwrapped.spec else None
        return Probe(
            label=label,
            observation_space=shows,
            action_space=env.action_space,
            layout=layout_of(env),
            traits=traits_of(env),
            observations=np.stack(play.observations),
            behaviour=play.behaviour,
            classes=tuple(map(type, layers(env))),
            registered=(portable(spec),) if spec else (),
            action_repeat=getattr(env.unwrapped, "action_repeat", 1),
            step_limit=step_limit(env),
            rules=tuple(
                type(layer)
                for layer in layers(env)
                if not isinstance(layer, ObservationWrapper | ActionWrapper | Shift)
                and not is_bookkeeping(layer)
            ),
            repeats=agreement is not Agreement.UNREPEATABLE,
            masked=play.masked,
            normaliser=normaliser,
            warnings=tuple(warnings),
            notes=tuple(notes),
            facts=remarks.facts_of(env, effects.steps_per_action),
        )


def training_aids(source: Source) -> TrainingAids:
    """The wrappers that stand between an environment's own returns and the agent."""
    with examined(source) as env:
        return effects_of(env).aids


@contextmanager
def examined(source: Source) -> Iterator[Env]:
    """An unshifted copy. Its failures are mistakes in the input."""
    with _explained(source.label), seeded(0, "build"), source.unshifted() as env:
        yield env


def check_pair(train: Probe, test: Probe) -> None:
    """One agent must be able to run in both."""
    if train.action_space != test.action_space:
        raise InputError(
            f"The training environment acts in {train.action_space} but the test environment "
            f"acts in {test.action_space}, so one head cannot run in both. Align them with a "
            "gymnasium.ActionWrapper."
        )
    normalised = [
        bool(each.normaliser and each.normaliser.has_statistics) for each in (train, test)
    ]
    if normalised == [True, False]:
        raise InputError(
            f"NormalizeObservation holds statistics in {train.label} but not in {test.label}, so "
            "the test would measure their absence. Give both the same."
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


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except RunError as error:
        raise InputError(str(error)) from error
    except Exception as error:
        raise InputError(
            f"The environment {label} failed when built and stepped ({describe(error)}). "
            "Check its arguments, and that it passes gymnasium.utils.env_checker.check_env."
        ) from error


def _observation_space(env: Env, label: str) -> spaces.Box | spaces.Discrete:
    if not isinstance(space := env.observation_space, spaces.Box | spaces.Discrete):
        raise InputError(f"{label} shows {space}. Make that a Box with a wrapper.")
    check_observation(space.shape or (), label)
    return space


def _played(env: Env, label: str, *, must_end: bool) -> Play:
    play = Play(env, label)
    if (shape := play.observations[0].shape) != env.observation_space.shape:
        raise InputError(
            f"{label} declares observations of shape {env.observation_space.shape} but returned "
            f"{shape}. Correct its observation_space."
        )
    play.until(STEPS)
    # A user's own task may read files through compiled code, and only its play shows a change.
    longest = _LONGEST if is_users(inspect.getmodule(type(env.unwrapped))) else STEPS
    while not play.ended and len(play.rewards) < longest:
        play.step(record=True)
    endless_so_far = must_end and step_limit(env) is None
    while endless_so_far and not play.ended:
        if play.stepper.steps >= MAX_STEPS:
            raise InputError(endless(label))
        play.step()
    if (most := traits_of(env).max_reward) is not None and max(play.rewards) > most:
        raise InputError(
            f"{label} paid {max(play.rewards):g} in one step, but declares a max_reward of "
            f"{most:g}. Correct its regret_traits."
        )
    return play


def _brief(space: Space) -> str:
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)
