"""The old head with its actions relabelled or mixed, for shifts that change what actions do."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._base.types import Floats
from regret._learning.fit import Curve
from regret._learning.heads import HeadPlan
from regret._searches.adapted import Mixed, Relabelled, adapted
from regret._searches.effects import map_by_holding, matching_map
from regret._searches.examination import Examined
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.state import SearchState
from regret._spaces.actions import Actions

Wiring = tuple[int, ...]
"""The old action behind each new one, counted from 1. A minus reverses a real action."""

_MOST_WIRINGS = 48


class Rewiring:
    """A map is a matrix [A + 1, A] from the old head's output, and a 1, to the new output."""

    repeats, optional = False, True

    def stage(self, case: Case) -> Stage | None:
        actions = case.heads.actions
        single = actions.count is not None or not actions.choices
        return (
            Stage.BORROWING
            if case.tight_and_sampled and case.shifted and case.own_head and single
            else None
        )

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return not (examined.constant or examined.in_step or state.head_restores)

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        actions = heads.actions
        after = Mixed(actions) if actions.count is None else Relabelled(actions.count)
        return adapted(agent.decision, actions, after=after)

    def head(self, problem: Problem, matrix: Floats) -> Decision:
        head, given = self.blank(problem.agent, problem.heads), torch.from_numpy(matrix)
        if problem.heads.actions.count is None:
            head.get_buffer("head.after.matrix").copy_(given)
        else:
            head.get_buffer("head.after.source").copy_(given.argmax(0))
        return head.to(problem.task.device)


class MatchEffects(Rewiring):
    name, title = "effects", "the old head, with its actions mapped to those that now do the same"

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return not (examined.paired or examined.masked) and super().wanted(state, examined)

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        actions, curve = problem.heads.actions, Curve()
        matrix, steps = matching_map(problem)
        # If actions only changed places, the nearest such map is free of the estimate's errors.
        nearest = _matrix(_nearest_wiring(matrix), actions)
        matrices = [nearest] if np.allclose(matrix, nearest, atol=0.1) else [nearest, matrix]
        if actions.count is not None:
            held, more_steps = map_by_holding(problem)
            matrices, steps = [held] + [nearest] * bool((held != nearest).any()), steps + more_steps
        unchanged = np.eye(*matrix.shape)
        heads = [
            self.head(problem, m) for m in matrices if not np.allclose(m, unchanged, atol=0.02)
        ]
        if not heads:
            return None
        for head in heads:
            curve.add(steps, problem.evaluator.returns(head, "validate"))
        return problem.finish(heads[int(np.argmax(curve.values))], curve)


class Relabel(Rewiring):
    name, title = "relabel", "the old head, with its actions in another order"

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        """Every wiring where they are few, else one change at a time while that helps."""
        actions, curve = problem.heads.actions, Curve()
        size, signs = actions.outputs, (1,) if actions.count else (1, -1)
        few = math.factorial(min(size, 9)) * len(signs) ** size <= _MOST_WIRINGS
        best = unchanged = tuple(range(1, size + 1))
        # Paired actions still do what they did. A slow game has too few episodes for a climb.
        if not few and (problem.examined.paired or problem.state.slow):
            return None
        spent = 0
        while spent < problem.steps:
            others = _every(size, signs) if few else _neighbours(best, signs)
            wirings = list(dict.fromkeys([best, *others]))
            if len(wirings) * problem.examined.episode_length > problem.steps and not few:
                break
            earlier, (best, steps) = best, self._race(problem, wirings)
            spent += steps
            progress.report(min(spent, problem.steps))
            if few or best == earlier:
                break
        if best == unchanged:
            return None
        head = self.head(problem, _matrix(best, actions))
        curve.add(spent, problem.evaluator.returns(head, "validate"))
        return problem.finish(head, curve)

    def _race(self, problem: Problem, wirings: list[Wiring]) -> tuple[Wiring, int]:
        """The best wiring and about the steps taken. Each heat keeps a third, and triples."""
        evaluator, length = problem.evaluator, problem.examined.episode_length
        seeds, played = evaluator.evaluation.seeds("validate"), 0
        episodes = max(int(problem.steps / 8 / length / len(wirings)), 1)
        # A game may wait for minutes for a button that a wrong wiring never presses.
        cut_at = round(length) if problem.state.slow else 0

        def value(wiring: Wiring) -> float:
            head = self.head(problem, _matrix(wiring, problem.heads.actions))
            return float(evaluator.play(head, seeds[:episodes], cut_at).mean())

        while len(wirings) > 1:
            played += len(wirings) * len(seeds[:episodes])
            wirings = sorted(wirings, key=value, reverse=True)[: math.ceil(len(wirings) / 3)]
            episodes *= 3
        return wirings[0], round(played * length)


def _every(size: int, signs: tuple[int, ...]) -> Iterator[Wiring]:
    for order in itertools.permutations(range(1, size + 1)):
        for directions in itertools.product(signs, repeat=size):
            yield tuple(sign * old for sign, old in zip(directions, order, strict=True))


def _neighbours(wiring: Wiring, signs: tuple[int, ...]) -> Iterator[Wiring]:
    """All moved along or reversed, one reversed, or two swapped."""
    for place, sign in itertools.product(range(len(wiring)), signs):
        yield tuple(sign * old for old in wiring[place:] + wiring[:place])
        yield (*wiring[:place], sign * wiring[place], *wiring[place + 1 :])
    for first, second in itertools.combinations(range(len(wiring)), 2):
        swapped = list(wiring)
        swapped[first], swapped[second] = wiring[second], wiring[first]
        yield tuple(swapped)


def _matrix(wiring: Wiring, actions: Actions) -> Floats:
    matrix = np.zeros((len(wiring) + 1, len(wiring)))
    matrix[np.abs(wiring) - 1, np.arange(len(wiring))] = np.sign(wiring)
    if actions.scale is not None:  # A motor is reversed about the middle of its range.
        centre, reach = (each.numpy() for each in actions.scale)
        matrix[:-1] *= reach / reach[:, None]
        matrix[-1] = centre - centre @ matrix[:-1]
    return matrix


def _nearest_wiring(matrix: Floats) -> Wiring:
    from scipy.optimize import linear_sum_assignment  # It takes a third of a second.

    new, old = linear_sum_assignment(abs(matrix[:-1]).T, maximize=True)
    return tuple(np.where(matrix[old, new] < 0, -old - 1, old + 1).tolist())
