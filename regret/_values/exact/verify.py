"""A table is believed only if real episodes and other copies of the environment agree with it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regret._base.errors import describe
from regret._base.types import Flags
from regret._values.exact.model import FiniteModel, Floats, NotFinite
from regret._values.exact.planning import expected_next
from regret._values.exact.search import Search

_RANDOM_STEPS, _GUIDED_STEPS, _COPY_STEPS = 2_000, 1_000, 100
_COMPARED = 40
_LONGEST = 2_000

Guide = Callable[[int, int], int]
"""An action for a state's place and the step."""


def check_play(search: Search, model: FiniteModel) -> None:
    """Random play seldom reaches a reward or the step limit, so the table guides some there."""
    rng = np.random.default_rng(0)
    _replay(search, model, _RANDOM_STEPS, lambda: lambda *_: int(rng.integers(model.actions)))
    _replay(search, model, _GUIDED_STEPS, _guides(model, rng))


def check_copy(search: Search, model: FiniteModel, seed: int) -> None:
    """For a search of another copy: what a constructor draws or counts would show here."""
    rng, live = np.random.default_rng(seed), np.flatnonzero(~model.final)
    paying = np.argwhere(model.reward.any(-1))
    chosen = np.stack([rng.choice(live, _COMPARED), rng.integers(0, model.actions, _COMPARED)], 1)
    try:
        _replay(search, model, _COPY_STEPS, _guides(model, rng))
        chances, places = zip(*search.starts(), strict=True)
        start = np.bincount(places, chances, len(model.start))
        same = len(start) == len(model.start) and np.allclose(start, model.start, 1e-9, 0)
        pairs = [*chosen, *rng.permutation(paying)[:_COMPARED]]
        same = same and all(_moves_alike(search, model, place, action) for place, action in pairs)
    except NotFinite:
        same = False
    except Exception as error:
        raise NotFinite(f"searching a second copy failed ({describe(error)})") from error
    if not same:
        raise NotFinite("its copies differ, as when the constructor draws part of the task")


def _moves_alike(search: Search, model: FiniteModel, place: int, action: int) -> bool:
    found = search.expand(search.states[place], search.actions[action])
    cell = (
        part[place, action].tolist() for part in (model.successor, model.reward, model.probability)
    )
    return found == {(to, paid): chance for to, paid, chance in zip(*cell, strict=True) if chance}


def _guides(model: FiniteModel, rng: np.random.Generator) -> Callable[[], Guide]:
    """Each stays alive for a random time, then heads for the most reward or the least."""
    reward = model.expected_reward
    alive = np.ones_like(reward) * ~model.final[:, None]
    dawdle, most, least = (_best_actions(model, aim) for aim in (alive, reward, -reward))

    def guide(wait: int, aim: Flags, place: int, step: int) -> int:
        best = np.flatnonzero((dawdle if step < wait else aim)[place])
        return int(best[rng.integers(len(best))])

    def new() -> Guide:
        wait = rng.integers(min(model.horizon or 100, _GUIDED_STEPS // 4) + 1) * rng.integers(2)
        return partial(guide, int(wait), least if rng.random() < 0.2 else most)

    return new


def _best_actions(model: FiniteModel, reward: Floats, sweeps: int = 100) -> Flags:
    """[S, A]: the actions that are best for this reward, under a discount."""
    values = np.zeros_like(reward)
    for _ in range(sweeps):
        values = reward + 0.95 * expected_next(model, values.max(-1))
    return np.asarray(np.isclose(values, values.max(-1, keepdims=True), 1e-9, 0))


def _replay(search: Search, model: FiniteModel, steps: int, new_guide: Callable[[], Guide]) -> None:
    played = 0
    while played < steps:
        played += _episode(search, model, played, new_guide())


def _episode(search: Search, model: FiniteModel, seed: int, guide: Guide) -> int:
    """Play one real episode and return its length, unless the table cannot explain a step."""

    def place_of(seen: object, terminated: bool, truncated: bool) -> int:
        return search.places.get(search.state(seen, terminated, truncated), -1)

    differs = NotFinite("real episodes differ from its table, so get_state misses something")
    place, ended, t = place_of(search.env.reset(seed=seed)[0], False, False), False, 0
    if place < 0 or model.start[place] == 0:
        raise differs
    while not ended and t < (model.horizon or _LONGEST):
        action = guide(place, t)
        seen, reward, terminated, truncated, _ = search.env.step(search.actions[action])
        scale = 1.0 if model.reward_scale is None else model.reward_scale[t]
        t, ended = t + 1, terminated or truncated
        flags = [False, True] if t == model.horizon else [truncated]
        reached = [place_of(seen, terminated, flag) for flag in flags]
        successors = model.successor[place, action]
        arrives = (successors == reached[0]) | (successors == reached[-1])
        arrives &= model.probability[place, action] > 0
        if not arrives.any() or (t == model.horizon and not ended):
            raise differs
        if not (abs(model.reward[place, action] * scale - float(reward)) < 1e-6)[arrives].any():
            raise NotFinite(
                f"a real episode paid {float(reward):g} at step {t}, unlike its table, so "
                "reward_scale is wrong or get_state misses something"
            )
        place = int(successors[arrives.argmax()])
    return t
