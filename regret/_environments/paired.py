"""Copies of the training and the test environment that are given the same seeds and actions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym

from regret._base.types import Json
from regret._environments.shift import Shift, Step
from regret._environments.side_by_side import can_batch
from regret._environments.source import Source
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._environments.traits import Env, Wrap, layers
from regret._runs.inputs.fingerprint import Unkeyable, fingerprint


@contextmanager
def open_pairs(
    train: Task, test: Task, count: int, wraps: tuple[Wrap, Wrap]
) -> Iterator[tuple[list[Stepper], list[Stepper]]]:
    """`count` copies of each. A pair must be reset together and take each step together.

    Where the test adds at most shifts of observations, all pairs but the first share a simulator.
    """
    with ExitStack() as stack:

        def opened(task: Task, number: int, wrap: Wrap) -> list[Stepper]:
            return stack.enter_context(task.open(number, wrap)) if number else []

        clean, shown = opened(train, 1, wraps[0]), opened(test, 1, wraps[1])
        if not _can_share(train, test, clean[0], shown[0]):
            yield (
                clean + opened(train, count - 1, wraps[0]),
                shown + opened(test, count - 1, wraps[1]),
            )
            return
        added = test.source.shifts[len(train.source.shifts) :]
        for each in opened(train, count - 1, wraps[0]):
            shared = _Shared(each.env)
            source = Source(partial(_same, shared), shifts=added, label=test.source.label)
            shown += opened(replace(test, source=source), 1, wraps[1])
            clean += opened(replace(train, source=replace(source, shifts=())), 1, _same)
            shared.joined = True  # A shift may have played alone while it was built.
        yield clean, shown


def _same(env: Env) -> Env:
    return env


def _can_share(train: Task, test: Task, clean: Stepper, shown: Stepper) -> bool:
    """The test must be the training environment, layer for layer, beneath built-in shifts.

    An agent's own wrappers rule it out, since they may skip frames or read the simulator.
    """
    depth, outside = len(train.source.shifts), list(layers(shown.env))
    added = len(test.source.shifts) - depth
    only_shows = all(
        isinstance(layer, Shift)
        and layer.changes == {"observations"}
        and type(layer).__module__.startswith("regret.")
        for layer in outside[:added]
    )
    same_layers = list(map(type, outside[added:])) == list(map(type, layers(clean.env)))
    if added < 0 or not (only_shows and same_layers) or can_batch(shown):
        return False
    beneath = replace(test, source=replace(test.source, shifts=test.source.shifts[:depth]))
    try:
        return fingerprint(beneath) == fingerprint(train)
    except Unkeyable:
        return False


class _Shared(gym.Wrapper[object, object, object, object]):
    """Each call comes twice, once from each side, and only the first reaches the simulator."""

    joined = False
    _outcome: Any = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        start: tuple[object, Json] = self._once(partial(self.env.reset, seed=seed, options=options))
        return start

    def step(self, action: object) -> Step:
        step: Step = self._once(partial(self.env.step, action))
        return step

    def close(self) -> None:
        """Whoever built the simulator closes it."""

    def _once(self, call: Callable[[], object]) -> Any:
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            outcome = call()
            self._outcome = outcome if self.joined else None
        return outcome
