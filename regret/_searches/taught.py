"""Heads taught by the agent itself, where it can be shown the clean observation.

Each is a memoryless function of the frozen features, so equation 11 allows it, though some hold a
copy of the whole old agent.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision, as_batch
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._base.seeding import generator
from regret._learning.fit import Curve
from regret._learning.heads import HeadPlan
from regret._pairs import Lockstep, Pairs, Side
from regret._searches.adapted import adapted
from regret._searches.examination import LARGEST_VECTOR, Examined
from regret._searches.inversion import Inversion
from regret._searches.regression import Regression, spread_of
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.standing import Standing

_WIDEST = 2048
_LARGEST_INVERTED = 64
_ROUNDS, _PATIENCE = 6, 2
_MOST_COPIES = 16
_STEPS_PER_UPDATE = 160


class Taught(ABC):
    """DAgger (Ross et al., 2011): the teacher plays first, and then corrects the student's play."""

    name: str
    repeats, optional = False, True

    def stage(self, case: Case) -> Stage | None:
        fits = case.beyond_ppo and case.shifted and case.heads.width <= _WIDEST
        return Stage.CHEAP if fits else None

    def wanted(self, standing: Standing, examined: Examined) -> bool:
        return examined.paired and not examined.constant and not standing.is_restored

    @abstractmethod
    def blank(self, agent: Agent, heads: HeadPlan) -> Decision: ...

    @abstractmethod
    def learn(self, head: Decision, pairs: Pairs, problem: Problem, updates: int) -> None: ...

    def promising(self, pairs: Pairs) -> bool:
        return True

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        task, judge, length = problem.task, problem.judge, problem.examined.episode_length
        # Enough for a few whole episodes, and for a regression on this many features.
        steps = min(max(round(4 * length), 8 * problem.heads.width, 2000), problem.steps // 8)
        count = (
            _MOST_COPIES if judge.in_batches else min(max(round(steps / length), 2), _MOST_COPIES)
        )
        rng, restored = generator(task.seed, self.name), problem.standing.restored
        room = 2**29 if math.prod(problem.heads.observation) <= LARGEST_VECTOR else 0
        curve, heads, parts = Curve(), list[Decision](), list[Pairs]()
        with Lockstep(problem.agent, judge.recognition, task, problem.home, count, rng) as both:
            while not _has_stalled(curve.values):
                parts.append(both.play(heads[-1] if heads else None, steps, room=room))
                if not heads and not self.promising(parts[0]):
                    return None
                # Ridge regression alone comes first, since it is instant and often enough.
                updates = min(max(problem.steps // _STEPS_PER_UPDATE, 100), 2000) if heads else 0
                heads.append(self.blank(problem.agent, problem.heads).to(task.device))
                self.learn(heads[-1], Pairs.joined(parts), problem, updates)
                curve.add(both.steps, judge.returns(heads[-1], "validate"))
                progress.report(both.steps)
                if curve.values[-1] >= restored and judge.confirms(heads[-1], restored):
                    return problem.finish(heads[-1], curve)
        best = max(reversed(range(len(heads))), key=curve.values.__getitem__)
        return problem.finish(heads[best], curve)


class Realign(Taught):
    name, title = "realign", "the old head, behind a map from the new features to the old"

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return adapted(agent.decision, heads.actions, before=Regression(heads.width, heads.width))

    def learn(self, head: Decision, pairs: Pairs, problem: Problem, updates: int) -> None:
        _regressions(head)[0].fit(pairs.shown.features, pairs.clean.features, updates)


class Decode(Taught):
    name, title = (
        "decode",
        "the old agent, given the clean observation as decoded from the features",
    )
    largest = LARGEST_VECTOR

    def stage(self, case: Case) -> Stage | None:
        small = math.prod(case.heads.observation) <= self.largest
        return (
            super().stage(case) if case.real_observations and small and not case.recurrent else None
        )

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        decoder = Regression(heads.width, math.prod(heads.observation))
        before = nn.Sequential(decoder, _on_flat(agent, heads))
        return adapted(agent.decision, heads.actions, before=before)

    def learn(self, head: Decision, pairs: Pairs, problem: Problem, updates: int) -> None:
        _regressions(head)[0].fit(pairs.shown.features, _flat(pairs.clean), updates)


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

    def promising(self, pairs: Pairs) -> bool:
        """Under noise, say, the observation itself decodes no better than its features."""
        return 2 * _error(_flat(pairs.shown), _flat(pairs.clean)) < _error(
            pairs.shown.features, _flat(pairs.clean)
        )

    def learn(self, head: Decision, pairs: Pairs, problem: Problem, updates: int) -> None:
        guess, undo = _regressions(head)
        guess.fit(pairs.shown.features, _flat(pairs.shown), updates)
        undo.fit(_flat(pairs.shown), _flat(pairs.clean), updates)
        head.get_buffer("head.before.0.spread").copy_(spread_of(_flat(pairs.shown)))


class Imitate(Taught):
    name, title = "imitate", "a new head that imitates what the agent does on clean observations"

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        """Real actions are the teacher's greedy ones, in either action mode."""
        return adapted(Decision(Regression(heads.width, heads.actions.outputs)), heads.actions)

    @torch.no_grad()
    def learn(self, head: Decision, pairs: Pairs, problem: Problem, updates: int) -> None:
        teacher, actions = problem.agent.decision, problem.heads.actions
        assert teacher is not None
        student, wanted = _regressions(head)[0], actions.parameters(teacher, pairs.clean.features)
        if not actions.choices:
            ends = [torch.as_tensor(end).to(wanted) for end in actions.bounds or ()]
            return student.fit(
                pairs.shown.features, wanted.clamp(*ends) if ends else wanted, updates
            )
        # Q-values, and any head that is played greedily, say only which action comes first.
        logits = wanted * 1e4 if problem.task.greedy else wanted
        return student.fit(pairs.shown.features, logits, updates, actions.choices)


def _has_stalled(values: list[float]) -> bool:
    level = len(values) > _PATIENCE and max(values[-_PATIENCE:]) <= max(values[:-_PATIENCE])
    return level or len(values) == _ROUNDS


def _flat(side: Side) -> Tensor:
    return as_batch(side.observations).reshape(len(side.observations), -1)


def _on_flat(agent: Agent, heads: HeadPlan) -> nn.Module:
    shape = heads.observation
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
