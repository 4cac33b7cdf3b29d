"""Heads taught by the agent itself on the clean observation, or by a `--teacher`.

Each is a memoryless function of the frozen features, so equation 11 allows it, though some hold a
copy of the whole old agent.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._base.seeding import generator
from regret._learning.fit import Curve
from regret._learning.heads import HeadPlan
from regret._pairs import COPIES, EXPLORATION, LARGEST_VECTOR, Lockstep
from regret._pairs.agreement import learned_share, policy_outputs
from regret._searches.adapted import adapted
from regret._searches.examination import Examined
from regret._searches.examples import Examples, taught_policy
from regret._searches.inversion import Inversion
from regret._searches.regression import Regression, spread_of
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.state import SearchState

_WIDEST_REALIGNED = 2048
_LARGEST_INVERTED = 64
_ROUNDS, _PATIENCE = 6, 2
_STEPS_PER_UPDATE, _EXAMPLES_PER_UPDATE = 160, 12
_MOST_NUMBERS = 2**27  # In the features of all examples.
_NOISES = (0.0, 0.3)
_WORTH_MORE_DATA, _RISING = 0.04, 0.1  # Shares of the gap to the teacher, closed by a doubling.
_WORTH_PLAYING = 0.3
_WORTH_A_ROUND = 0.02  # Of a head's lead over the worst return.
_MOST_OF_THE_DROP = 0.7


def is_rising(agreements: Sequence[float], by: float = _RISING) -> bool:
    """Whether the last doubling of the data closed this share of the gap to the teacher."""
    if len(agreements) < 2:
        return False
    before, after = agreements[-2:]
    return after - before > max(by * (1 - before), 0.02)


class Fit(NamedTuple):
    """How a regression's network is trained. With no updates it is ridge regression alone."""

    updates: int = 0
    noise: float = 0.0


class Taught(ABC):
    """A fit on the stored pairs, then DAgger (Ross et al., 2011): the teacher corrects its play."""

    name: str
    repeats, optional = False, True
    holds_the_teacher = True
    hungry = False
    """On pictures it gains from more examples than the stored pairs."""

    def stage(self, case: Case) -> Stage | None:
        return Stage.BORROWING if case.tight_and_sampled and case.shifted else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return examined.paired and not examined.constant and not state.head_restores

    @abstractmethod
    def blank(self, agent: Agent, heads: HeadPlan) -> Decision: ...

    @abstractmethod
    def learn(self, head: Decision, examples: Examples, problem: Problem, fit: Fit) -> None: ...

    def promising(self, examples: Examples) -> bool:
        return True

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        assert problem.pairs is not None
        task, evaluator, state = problem.task, problem.evaluator, problem.state
        examples = Examples.of(problem.pairs(), task.device)
        too_few = problem.examined.pictures and not 0 < examples.held_out.sum() < len(examples)
        if too_few or not self.promising(examples):
            return None
        steps, rng, curve = len(examples), generator(task.seed, self.name), Curve()
        with ExitStack() as stack:
            sides = problem.agent, evaluator.recognition, task, problem.training
            # Often the stored pairs settle it, and games are slow to start.
            both = cache(lambda: stack.enter_context(Lockstep(*sides, COPIES, rng)))
            if problem.examined.pictures:
                first, examples, noise, agreements = self._offline(problem, examples, both)
                if state.slow and not self.hungry and agreements[-1] < _WORTH_PLAYING:
                    return None
            else:  # Ridge regression alone is instant, and often enough.
                first, noise, agreements = self._fitted(problem, examples, None), 0.0, ()
            heads = [first]
            while True:
                curve.add(len(examples), evaluator.returns(heads[-1], "validate"))
                progress.report(len(examples) - steps)
                if _restores(problem, heads[-1], curve, agreements):
                    return problem.finish(heads[-1], curve)
                lowest = curve.values[-1] - 2 * curve.errors[-1]
                hopeless = state.slow and lowest <= max(state.leading, state.worst)
                if hopeless or _has_stalled(curve.values, state):
                    break
                examples += Examples.played(both(), heads[-1], steps, task.device)
                heads.append(self._fitted(problem, examples, noise))
        best = max(reversed(range(len(heads))), key=curve.values.__getitem__)
        return replace(problem.finish(heads[best], curve), agreement=agreements)

    def _offline(
        self, problem: Problem, examples: Examples, both: Callable[[], Lockstep]
    ) -> tuple[Decision, Examples, float, tuple[float, ...]]:
        """Fit with no play, and double the teacher's examples while agreement with it rises.

        Few examples hold only the openings of episodes. So the held-out ones grow too, and the
        earlier heads are scored again on them.
        """

        def fitted(examples: Examples, noise: float) -> Decision:
            return self._fitted(problem, examples[~examples.held_out], noise)

        def scored(heads: list[Decision]) -> list[float]:
            held_out = examples[examples.held_out]
            return [_agreement(head, held_out, problem) for head in heads]

        heads = [fitted(examples, noise) for noise in _NOISES]
        _, noise, head = max(zip(scored(heads), _NOISES, heads, strict=True), key=itemgetter(0))
        heads = [fitted(examples[examples.half], noise), head] if self.hungry else [head]
        agreements = scored(heads)
        most = min(max(problem.limit // 2, problem.steps), _MOST_NUMBERS // problem.heads.width)
        # A slow start looks level, so they double at least once.
        while self.hungry and 2 * len(examples) <= most and agreements[-1] < 1 - _WORTH_MORE_DATA:
            more = Examples.played(both(), None, len(examples), problem.task.device, EXPLORATION)
            examples += more
            heads.append(fitted(examples, noise))
            agreements, past_budget = scored(heads), 2 * len(examples) > problem.steps
            if not is_rising(agreements, _RISING if past_budget else _WORTH_MORE_DATA):
                break
            if past_budget and 2 * len(examples) <= most and _wins_most(heads[-1], problem):
                break
        return heads[-1], examples, noise, tuple(agreements)

    def _fitted(self, problem: Problem, examples: Examples, noise: float | None) -> Decision:
        """With no noise given, by ridge regression alone."""
        updates = min(max(problem.steps // _STEPS_PER_UPDATE, 100), 2000)
        if problem.examined.pictures:
            updates = max(updates, len(examples) // _EXAMPLES_PER_UPDATE)
        head = self.blank(problem.agent, problem.heads).to(problem.task.device)
        self.learn(head, examples, problem, Fit() if noise is None else Fit(updates, noise))
        return head


class Realign(Taught):
    name, title = "realign", "the old head, behind a map from the new features to the old"

    def stage(self, case: Case) -> Stage | None:
        size = case.heads.width * case.heads.clean[0]
        return super().stage(case) if size <= _WIDEST_REALIGNED**2 else None

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        before = Regression(heads.width, heads.clean[0])
        return adapted(agent.decision, heads.actions, before=before)

    def learn(self, head: Decision, examples: Examples, problem: Problem, fit: Fit) -> None:
        _regressions(head)[0].fit(
            examples.features, examples.clean_features, fit.updates, (), fit.noise
        )


class Decode(Taught):
    name = "decode"
    title = "the old agent, given the clean observation as decoded from the features"
    largest = LARGEST_VECTOR

    def stage(self, case: Case) -> Stage | None:
        small = math.prod(case.heads.clean[1]) <= self.largest
        return super().stage(case) if case.decodable and small else None

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        decoder = Regression(heads.width, math.prod(heads.clean[1]))
        before = nn.Sequential(decoder, _on_flat(agent, heads))
        return adapted(agent.decision, heads.actions, before=before)

    def learn(self, head: Decision, examples: Examples, problem: Problem, fit: Fit) -> None:
        _regressions(head)[0].fit(examples.features, examples.clean, fit.updates, (), fit.noise)


class Invert(Decode):
    name, title = "invert", "the old agent, given the clean observation by inverting the encoder"
    largest = _LARGEST_INVERTED

    def stage(self, case: Case) -> Stage | None:
        return super().stage(case) if case.own_head else None

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        size, recognition = math.prod(heads.observation), _on_flat(agent, heads)
        inversion = Inversion(recognition, heads.width, size)
        before = nn.Sequential(inversion, Regression(size, size), recognition)
        return adapted(agent.decision, heads.actions, before=before)

    def promising(self, examples: Examples) -> bool:
        """Under noise, say, the observation itself decodes no better than its features."""
        from_features = _error(examples.features, examples.clean)
        return 2 * _error(examples.shown, examples.clean) < from_features

    def learn(self, head: Decision, examples: Examples, problem: Problem, fit: Fit) -> None:
        guess, undo = _regressions(head)
        guess.fit(examples.features, examples.shown, fit.updates, (), fit.noise)
        undo.fit(examples.shown, examples.clean, fit.updates)
        inversion = head.get_submodule("head.before.0")
        assert isinstance(inversion, Inversion)
        inversion.balance(examples.shown)


class Imitate(Taught):
    name, title = "imitate", "a new head that imitates what the agent does on clean observations"
    holds_the_teacher, hungry = False, True

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        """Real actions are the teacher's greedy ones, in either action mode."""
        return adapted(Decision(Regression(heads.width, heads.actions.outputs)), heads.actions)

    @torch.no_grad()
    def learn(self, head: Decision, examples: Examples, problem: Problem, fit: Fit) -> None:
        teacher, actions = problem.agent.decision, problem.heads.actions
        assert teacher is not None
        outputs = policy_outputs(teacher, actions, examples.clean_features)
        wanted = taught_policy(outputs, actions, greedy=problem.task.greedy)
        _regressions(head)[0].fit(
            examples.features, wanted, fit.updates, actions.choices, fit.noise
        )


@torch.no_grad()
def _agreement(head: Decision, held_out: Examples, problem: Problem) -> float:
    actions, teacher = problem.heads.actions, problem.agent.decision
    assert teacher is not None
    own = policy_outputs(head, actions, held_out.features)
    wanted = policy_outputs(teacher, actions, held_out.clean_features)
    as_played = partial(taught_policy, actions=actions, greedy=problem.task.greedy)
    return learned_share(as_played(own), as_played(wanted), actions)


def _restores(problem: Problem, head: Decision, curve: Curve, agreements: Sequence[float]) -> bool:
    """A head that acts as its teacher does is below it half the time, by luck alone."""
    value, goal = curve.values[-1], problem.state.restored
    if agreements and agreements[-1] >= 1 - _WORTH_MORE_DATA:
        return value + 2 * curve.errors[-1] >= goal
    return value >= goal and problem.evaluator.confirms(head, goal)


def _wins_most(head: Decision, problem: Problem) -> bool:
    """Then more data could not change the verdict."""
    state, value = problem.state, problem.evaluator.returns(head, "validate").mean()
    return bool(value - state.worst > _MOST_OF_THE_DROP * (state.restored - state.worst))


def _has_stalled(values: list[float], state: SearchState) -> bool:
    """Where play is slow, one round that gains little ends the lessons."""
    little = _WORTH_A_ROUND * abs(values[-1] - state.worst)
    patience, least = (1, little) if state.slow else (_PATIENCE, 0.0)
    level = len(values) > patience and max(values[-patience:]) <= max(values[:-patience]) + least
    return level or len(values) == _ROUNDS


def _on_flat(agent: Agent, heads: HeadPlan) -> nn.Module:
    shape = heads.clean[1]
    unflatten = nn.Unflatten(1, shape) if shape else nn.Flatten(0)
    return nn.Sequential(
        nn.Identity() if len(shape) == 1 else unflatten, private_copy(agent.recognition)
    )


def _regressions(head: Decision) -> list[Regression]:
    """In the order that they run. Those of a head that was itself found by a search come last."""
    return [part for part in head.modules() if isinstance(part, Regression)]


@torch.no_grad()
def _error(inputs: Tensor, targets: Tensor) -> float:
    """What ridge regression leaves unexplained."""
    regression = Regression(inputs.shape[1], targets.shape[1]).to(inputs.device)
    regression.fit(inputs, targets, 0)
    return float(((regression(inputs) - targets) / spread_of(targets)).square().mean())
