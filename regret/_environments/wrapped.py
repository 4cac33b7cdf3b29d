"""What users' wrappers do to rewards, episodes and observations, found by trying them."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import SupportsFloat

import gymnasium as gym
import numpy as np

from regret._base.seeding import seeded
from regret._base.types import Array, Json
from regret._environments.copies import Play
from regret._environments.traits import Env, is_standard, layers

Wrapper = gym.Wrapper[object, object, object, object]
Step = tuple[object, SupportsFloat, bool, bool, Json]

_LONGEST_LIFE = 2_000
_TRIALS = 8
_MOST_CALLS = 2_000


@dataclass
class Effects:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remembers: bool = False
    """Whether a wrapper was found to carry something from one episode into the next."""
    steps_per_action: int = 1


def effects_of(play: Play) -> Effects:
    """Use up the played environment: its wrappers are fed made-up steps, and may learn them."""
    env, label, effects = play.stepper.env, play.stepper.label, Effects()
    all_wrappers = [layer for layer in layers(env) if isinstance(layer, gym.Wrapper)]
    foreign = [wrapper for wrapper in all_wrappers if not is_standard(wrapper)]
    if not foreign:
        return effects
    with _beneath(all_wrappers[-1], _Watched(env.unwrapped)) as watched:
        assert isinstance(watched, _Watched)
        effects.steps_per_action, one_life = _watch(play.anew(env), watched)
    if one_life:
        effects.remembers = True
        effects.warnings.append(
            f"A wrapper of {label} ends the episode at each lost life, so values are those of one "
            "life and not the game's score. Leave out EpisodicLifeEnv or terminal_on_life_loss."
        )
    for wrapper in foreign:
        # A wrapper may rightly refuse what is made up, and then nothing is learnt about it.
        with suppress(Exception), _beneath(wrapper, _Staged(wrapper.env)) as staged:
            assert isinstance(staged, _Staged)
            _examine(wrapper, staged, f"{type(wrapper).__name__} in {label}", effects)
    return effects


def _watch(play: Play, watched: "_Watched") -> tuple[int, bool]:
    """The usual number of inner steps in an action, and whether a lost life ends an episode."""
    counts: list[int] = []
    for _ in range(_LONGEST_LIFE):
        watched.begin()
        ended = play.step()
        if ended and watched.lost_life and not watched.ended:
            return int(np.median(counts or [1])), True
        if not ended:
            counts.append(watched.steps)
        if (ended or len(counts) >= _TRIALS) and (ended or watched.lost_life or not watched.lives):
            break
    return int(np.median(counts or [1])), False


def _examine(wrapper: Wrapper, staged: "_Staged", name: str, effects: Effects) -> None:
    actions = copy.deepcopy(wrapper.action_space)
    actions.seed(0)
    action = actions.sample()

    def trial(reward: float) -> tuple[Array, float]:
        """What it shows at reset, and what it pays for one step with this inner reward."""
        with seeded(0, "trial"):
            wrapper.unwrapped.np_random = np.random.default_rng(0)
            shown = _numbers(wrapper.reset(seed=0)[0])
            staged.reward = reward
            return shown, float(wrapper.step(action)[1])

    shown, paid = map(np.array, zip(*(trial(1.0) for _ in range(_TRIALS)), strict=True))
    if _drifts(shown):
        effects.remembers = True
        effects.warnings.append(
            f"{name} normalises observations with running statistics that go on learning, in each "
            "copy apart. They are not the agent's own, and can undo a shift. Leave it out and give "
            "the trained statistics with --obs-stats, or load them into it and stop its updates."
        )
    nothing, large, huge = (trial(reward)[1] for reward in (0.0, 1e3, 1e6))
    if len(set(paid)) > _TRIALS // 2 and nothing == 0:
        effects.remembers = True
        effects.warnings.append(
            f"{name} normalises rewards with running statistics, so values are in no fixed unit "
            "and are not the task's return. Leave it out."
        )
    elif large == huge != nothing:
        effects.warnings.append(
            f"{name} clips rewards at {large:g}, so values are sums of clipped rewards and not "
            "the task's score. Leave it out to measure the score."
        )
    elif (nothing, paid[-1], large) != (0, 1, 1e3):
        effects.notes.append(f"{name} changes the rewards, and values are sums of what it pays.")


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


def _moved(observation: object) -> object:
    if isinstance(observation, dict):
        return {key: _moved(part) for key, part in observation.items()}
    if isinstance(observation, np.ndarray) and observation.dtype.kind == "f":
        return observation + np.abs(observation) + 1
    return copy.deepcopy(observation)


@contextmanager
def _beneath(wrapper: Wrapper, stand_in: Env) -> Iterator[Env]:
    inner, wrapper.env = wrapper.env, stand_in
    try:
        yield stand_in
    finally:
        wrapper.env = inner


class _Watched(Wrapper):
    """Notes what the innermost environment does during one outer step."""

    lives = 0

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.begin()

    def begin(self) -> None:
        self.steps, self.ended, self.lost_life = 0, False, False

    def step(self, action: object) -> Step:
        step = self.env.step(action)
        lives = step[4].get("lives", getattr(self.env, "lives", 0))
        lives = int(lives) if isinstance(lives, int | np.integer) else 0
        self.steps, self.ended = self.steps + 1, self.ended or step[2] or step[3]
        self.lost_life, self.lives = self.lost_life or lives < self.lives, lives
        return step


class _Staged(Wrapper):
    """Always starts with one real observation, then shows another and pays `reward` once."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._start, self.reward, self._calls = copy.deepcopy(env.reset(seed=0)), 0.0, 0

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        return copy.deepcopy(self._start)

    def step(self, action: object) -> Step:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise RuntimeError("The wrapper waits for an end that never comes.")
        paid, self.reward = self.reward, 0.0
        return _moved(self._start[0]), paid, False, False, dict(self._start[1])
