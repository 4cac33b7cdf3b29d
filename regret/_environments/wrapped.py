"""What users' wrappers do to rewards, episodes and observations, found by trying them."""

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

import gymnasium as gym
import numpy as np

from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._base.types import Array, Json
from regret._environments.returns import (
    Inserted,
    Step,
    Tally,
    Tap,
    TrainingAids,
    Wrapper,
    inside_out,
)
from regret._environments.stepping import Stepper
from regret._environments.traits import Env, is_standard, layers

_FEWEST_STEPS, _LONGEST_LIFE = 32, 2_000
_TRIALS = 8
_MOST_CALLS = 2_000
_REWARDS = np.array([0, 1, -1, 0.5, 1e3, -1e3, 1e6])
_WRAPPED = "--rewards wrapped counts what the wrapper gives."

StandIn = TypeVar("StandIn", bound=Env)


@dataclass
class Effects:
    """Wrappers are given by their index in `inside_out`."""

    names: list[str]
    steps_per_action: int = 1
    one_life: int | None = None
    resumes: bool = False
    rescaling: list[int] = field(default_factory=list)
    """They scale, clip or normalise rewards."""
    shaping: list[int] = field(default_factory=list)
    """They change rewards in another way, and so define another task."""
    drifting: dict[int, str] = field(default_factory=dict)
    """They go on learning statistics of these: observations, or rewards."""

    @property
    def aids(self) -> TrainingAids:
        return TrainingAids(tuple(self.rescaling), self.one_life, self.resumes)

    def check(self, undone: TrainingAids, label: str) -> None:
        for index, what in self.drifting.items():
            if what == "observations":
                raise InputError(
                    f"{self.names[index]} in {label} normalises observations with running "
                    "statistics that go on learning. They are not the agent's own, and can undo a "
                    "shift. Stop its updates, or leave it out and give the trained statistics "
                    "with --obs-stats."
                )
            if index not in undone.rescaling:
                raise InputError(
                    f"{self.names[index]} in {label} normalises rewards with running statistics, "
                    "so what it pays is in no fixed unit. Stop its updates, or leave it out."
                )

    def notes(self, undone: TrainingAids, label: str) -> Iterator[str]:
        found = dict.fromkeys(self.rescaling, "scales or clips rewards")
        found |= dict.fromkeys(self.shaping, "changes the rewards")
        for index, does in found.items():
            said = f"{self.names[index]} in {label} {does}"
            if index in undone.rescaling:
                yield f"{said}, so values are the task's own, beneath it. {_WRAPPED}"
            else:
                yield f"{said}, and values are sums of what it pays."
        if (ending := self.one_life or undone.one_life) is not None:
            said = f"{self.names[ending]} in {label} ends the episode at each lost life"
            if self.one_life is None:
                yield f"{said}, so values are those of whole games, beneath it. {_WRAPPED}"
            else:
                yield f"{said}, and values are those of one life."


def effects_of(env: Env) -> Effects:
    """Use up an environment: its wrappers are fed made-up steps, and may learn them."""
    chain = inside_out(env)
    effects = Effects([type(layer).__name__ for layer in chain])
    wrappers = {i: each for i, each in enumerate(chain) if isinstance(each, gym.Wrapper)}
    foreign = {index: each for index, each in wrappers.items() if not is_standard(each)}
    if not foreign:
        return effects
    with ExitStack() as stack, seeded(0, "trial"):
        taps = {i: stack.enter_context(_beneath(w, Tap(w.env))) for i, w in wrappers.items()}
        payments = _watch(env, taps, effects)
    if effects.one_life not in foreign:
        effects.one_life, effects.resumes = None, False
    for index, wrapper in foreign.items():
        # A wrapper may rightly refuse what is made up, and then nothing is learnt about it.
        with suppress(Exception), _beneath(wrapper, _Staged(wrapper.env)) as staged:
            _examine(index, wrapper, staged, effects, np.array(payments[index]).reshape(-1, 2))
    return effects


def _watch(
    env: Env, taps: dict[int, Tap], effects: Effects
) -> dict[int, list[tuple[float, float]]]:
    """Play at random, until a life is lost if there are lives.

    Returns:
        For each wrapper, what it was paid and what it paid, where it took one step for one.
    """
    stepper, rng = Stepper(env, effects.names[0], math.inf), np.random.default_rng(0)
    stepper.reset(0)
    innermost, counts, lost_one = min(taps), list[int](), False
    payments: dict[int, list[tuple[float, float]]] = {index: [] for index in taps}
    for step in range(1, _LONGEST_LIFE):
        tallies = {index: tap.new_tally() for index, tap in taps.items()}
        _, reward, terminated, truncated = stepper.step(stepper.actions.random(rng, stepper.mask))
        game, outside = tallies[innermost], [*tallies.values(), Tally(1, reward)][1:]
        for (index, inner), outer in zip(tallies.items(), outside, strict=True):
            payments[index] += [(inner.reward, outer.reward)] * (inner.steps == outer.steps == 1)
        if not (terminated or truncated):
            counts.append(game.steps)
        elif game.lost_life and not game.ended:
            effects.one_life = max(index for index, tally in tallies.items() if not tally.ended)
            stepper.reset(step)
            effects.resumes = not game.was_reset
        else:
            stepper.reset(step)
        lost_one = lost_one or game.lost_life
        if step >= _FEWEST_STEPS and (lost_one or not taps[innermost].lives_left):
            break
    effects.steps_per_action = int(np.median(counts or [1]))
    return payments


def _examine(
    index: int, wrapper: Wrapper, staged: "_Staged", effects: Effects, played: Array
) -> None:
    """`played` has the rewards beneath and above the wrapper in real steps, [N, 2]."""
    actions = copy.deepcopy(wrapper.action_space)
    actions.seed(0)
    action = actions.sample()

    def trial(reward: float) -> tuple[Array, float]:
        """What it shows at reset, and what it pays for one step with this inner reward."""
        with seeded(0, "trial"):
            wrapper.unwrapped.np_random = np.random.default_rng(0)
            shown = _numbers(wrapper.reset(seed=0)[0])
            staged.next_reward = np.float64(reward)
            return shown, float(wrapper.step(action)[1])

    shown, repeated = map(np.array, zip(*(trial(1.0) for _ in range(_TRIALS)), strict=True))
    if _drifts(shown) and _learns(wrapper, staged, action):
        effects.drifting[index] = "observations"
    paid = np.array([trial(reward)[1] for reward in _REWARDS])
    given = dict(zip(_REWARDS, paid, strict=True))
    follows = given[1e3] >= given[0] >= given[-1e3] and given[1e3] > given[-1e3]
    varies = len(set(repeated)) > _TRIALS // 2
    if follows and varies and (given[0] == 0 or _drifts(repeated[1:, None])):
        effects.drifting.setdefault(index, "rewards")
        effects.rescaling.append(index)
    elif not _is_rising_function(played):  # It also pays for something else, such as a state.
        effects.shaping.append(index)
    elif not np.array_equal(paid, _REWARDS):
        keeps_signs = follows and given[0] == 0 and (paid * _REWARDS >= 0).all()
        (effects.rescaling if keeps_signs else effects.shaping).append(index)


def _learns(wrapper: Wrapper, staged: "_Staged", action: object) -> bool:
    """Whether what it shows depends on earlier episodes' observations. A video's frames do not."""
    shown = []
    for sign in (1, -1):
        beneath = copy.copy(staged)
        beneath.sign = sign
        shared = {id(layer): layer for layer in layers(staged)} | {id(staged): beneath}
        try:
            trial = copy.deepcopy(wrapper, shared)
        except Exception:  # It holds a file or the like, as no normaliser does.
            return False
        with seeded(0, "trial"):
            trial.unwrapped.np_random = np.random.default_rng(0)
            trial.step(action)
            shown.append(_numbers(trial.reset(seed=0)[0]))
    return not np.array_equal(shown[0], shown[1])


def _is_rising_function(points: Array) -> bool:
    """Whether a larger or equal x never has a smaller y, but for rounding."""
    falls = -np.diff(points[np.lexsort((-points[:, 1], points[:, 0])), 1])
    return bool((falls <= 1e-6 * np.abs(points[:, 1]).max(initial=0)).all())


def _drifts(series: Array) -> bool:
    """Whether it keeps moving from trial to trial, and not back and forth as noise would."""
    moves = np.diff(series.astype(np.float64), axis=0)
    turns = (moves > 0).any(0) & (moves < 0).any(0)
    return bool(moves[-1].any() and turns.sum() < moves.any(0).sum() / 2)


def _numbers(observation: object) -> Array:
    if isinstance(observation, dict | tuple):
        parts = observation.values() if isinstance(observation, dict) else observation
        return np.concatenate([_numbers(part) for part in parts])
    return np.zeros(0) if isinstance(observation, str) else np.array(observation).ravel()


def _moved(observation: object, sign: int) -> object:
    """Another observation for each sign."""
    if isinstance(observation, dict):
        return {key: _moved(part, sign) for key, part in observation.items()}
    if isinstance(observation, np.ndarray) and observation.dtype.kind == "f":
        return observation + sign * (np.abs(observation) + 1)
    if isinstance(observation, np.ndarray) and sign < 0:
        return np.logical_not(observation).astype(observation.dtype)
    return copy.deepcopy(observation)


@contextmanager
def _beneath(wrapper: Wrapper, stand_in: StandIn) -> Iterator[StandIn]:
    inner, wrapper.env = wrapper.env, stand_in
    try:
        yield stand_in
    finally:
        wrapper.env = inner


class _Staged(Inserted):
    """Always starts with one real observation, then shows another and pays `next_reward` once."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._start, self._calls = copy.deepcopy(env.reset(seed=0)), 0
        self.next_reward, self.sign = 0.0, 1

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        return copy.deepcopy(self._start)

    def step(self, action: object) -> Step:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise RuntimeError("The wrapper waits for an end that never comes.")
        paid, self.next_reward = self.next_reward, 0.0
        return _moved(self._start[0], self.sign), paid, False, False, dict(self._start[1])
