"""The training and the test environment in step: the same reset seeds, the same actions.

Where a shift changes only what is shown, the two stay in the same state, and the agent on the clean
observation is a teacher. Whether they do is observed, never read from the shift.
"""

from contextlib import ExitStack
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision, Recognition
from regret._agent.chain import numpy_forward
from regret._base.seeding import generator
from regret._base.types import Array, Indices
from regret._environments.paired import open_pairs
from regret._environments.task import Task
from regret._pairs.pairs import LARGEST_VECTOR, Pairs, Side
from regret._pairs.state import State, StateFunction, Witness, as_columns
from regret._values.evaluation import draw_actions
from regret._values.rollouts import Rollouts

OBSERVATION_BYTES = 2**29
"""For the observations that are kept, of both sides together."""
_MOST_FEATURES = 2**25  # On each side, in one play.
EXPLORATION = 0.1
"""The share of random actions, which vary what a good agent meets."""
COPIES = 8


class Lockstep(ExitStack):
    """With no `train`, the test environment runs alone and is both sides.

    Args:
        with_state: Keep the clean side's true state, as `read_state` gives it or as it is known.

    Attributes:
        steps: Transitions so far.
        episodes: Those that have ended.
        apart: Steps on which the two were paid differently, or only one ended.
        differed: Whether they were ever shown different things.
        moved: Whether a step ever changed what either was shown.
        masked: Whether an action was ever forbidden.
    """

    def __init__(
        self,
        teacher: Agent,
        student: Recognition,
        test: Task,
        train: Task | None,
        count: int,
        rng: np.random.Generator,
        *,
        with_state: bool = False,
        read_state: StateFunction | None = None,
    ) -> None:
        super().__init__()
        self._teacher, self._task, self._rng = teacher.decision, test, rng
        self.steps = self.episodes = self.apart = 0
        self.differed = self.moved = self.masked = False
        self._episode = np.arange(count)
        seeds = [self._seed() for _ in range(count)]
        if train is None:
            sides = [(self.enter_context(test.open(count, student.wrap)), student)]
        else:
            wraps = teacher.recognition.wrap, student.wrap
            clean, shown = self.enter_context(open_pairs(train, test, count, wraps))
            sides = [(shown, student), (clean, teacher.recognition)]
        self._witnesses = list[Witness]()
        for each in sides[-1][0] if with_state else ():
            each.env = Witness(each.env, read_state)
            self._witnesses.append(each.env)
        self._sides = [Rollouts(envs, seeds, sees, test.device) for envs, sees in sides]

    def __enter__(self) -> Self:
        return self

    @property
    def row_bytes(self) -> int:
        """What the two observations of one moment take."""
        return sum(side.observations[0].nbytes for side in (self._sides[0], self._sides[-1]))

    def play(
        self,
        student: Decision | None,
        steps: int,
        at_random: float = 0.0,
        *,
        room: int | None = OBSERVATION_BYTES,
    ) -> Pairs:
        """Go on for about this many transitions. With no student the teacher acts, if any.

        With very wide features it stops sooner, so that they fit in memory.

        Args:
            room: Bytes for observations. Those that are kept are spread over the whole play.
                With None, a side that shows small vectors keeps them all, and any other none.
        """
        count = len(self._episode)
        moments = max(steps // count, 2)
        # A fixed stride through interleaved rows would dwell on a few of the copies.
        most = None if room is None else room // self.row_bytes
        kept = np.sort(generator(0, "kept").permutation(moments * count)[:most])

        def recorder_of(side: Rollouts) -> _Recorder:
            left_out = room is None and side.observations[0].size > LARGEST_VECTOR
            return _Recorder(side, kept[:0] if left_out else kept)

        shown, clean = map(recorder_of, (self._sides[0], self._sides[-1]))
        recorders = [shown, clean][: len(self._sides)]
        played, episodes, states = list[Array](), list[Indices](), list[State]()
        parts = student, self._teacher, *(side.recognition for side in self._sides)
        with torch.no_grad(), numpy_forward(nn.ModuleList(filter(None, parts))):
            for _ in range(moments):
                for recorder in recorders:
                    recorder.note()
                states += map(Witness.read, self._witnesses)
                played.append(self._choose(student, at_random))
                episodes.append(self._episode.copy())
                if not self._step(played[-1]) or shown.is_full:
                    break
        episode = np.unique(np.concatenate(episodes), return_inverse=True)[1]
        sides = [recorder.side() for recorder in recorders]
        kept = kept[kept < len(episode)]
        return Pairs(sides[-1], sides[0], kept, np.concatenate(played), episode, as_columns(states))

    def _choose(self, student: Decision | None, at_random: float) -> Array:
        test, rng = self._sides[0], self._rng
        actor, side = (self._teacher, self._sides[-1]) if student is None else (student, test)
        drawn = draw_actions(actor, side, [rng] * len(test.envs), self._task) if actor else None
        if drawn is not None and not at_random:
            return drawn
        actions = [
            env.actions.random(rng, env.mask)
            if drawn is None or rng.random() < at_random
            else drawn[slot]
            for slot, env in enumerate(test.envs)
        ]
        return np.array([np.reshape(each, np.shape(actions[0])) for each in actions])

    def _step(self, actions: Array) -> bool:
        """False, with no step taken, if no one action is sure to be allowed in both."""
        test, train = self._sides[0], self._sides[-1]
        self.differed = self.differed or not all(
            map(np.array_equal, test.observations, train.observations)
        )
        self.masked |= (masks := test.masks()) is not None
        if masks is not None and not np.array_equal(masks, np.asarray(train.masks())):
            self.apart += 1
            return False
        before = [side.observations[0] for side in self._sides]
        steps = [side.step(actions) for side in self._sides]
        first, last = steps[0], steps[-1]
        self.steps += len(actions)
        if first.rewards.tobytes() != last.rewards.tobytes():
            self.apart += int((~np.isclose(first.rewards, last.rewards)).sum())
        ended_in_test, ended_in_training = set(first.ended), set(last.ended)
        self.apart += len(ended_in_test ^ ended_in_training)
        for slot in sorted(ended_in_test | ended_in_training):
            self._episode[slot], seed = len(actions) + self.episodes, self._seed()
            self.episodes += 1
            for side in self._sides:
                side.reset(slot, seed)
        after = [side.observations[0] for side in self._sides]
        self.moved = self.moved or not all(map(np.array_equal, before, after))
        return True

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def collect_pairs(
    teacher: Agent,
    train: Task | None,
    test: Task,
    steps: int,
    student: Recognition | None = None,
    room: int | None = OBSERVATION_BYTES,
) -> Pairs:
    """The teacher plays by the clean side. By default the student has the teacher's encoder."""
    rng, sees = generator(test.seed, "pairs"), student or teacher.recognition
    with Lockstep(teacher, sees, test, train, COPIES, rng, with_state=True) as both:
        return both.play(None, steps, EXPLORATION, room=room)


class _Recorder:
    def __init__(self, of: Rollouts, kept: Indices) -> None:
        self.of, self._kept, self._rows, self._filled = of, kept, 0, 0
        first = of.observations[0]
        self._observations = np.empty((len(kept), *first.shape), first.dtype)
        self._features, self._memory = list[Tensor](), list[Tensor]()

    def note(self) -> None:
        end = self._rows + len(self.of.envs)
        filled = int(np.searchsorted(self._kept, end))
        slots = (self._kept[self._filled : filled] - self._rows).tolist()
        if slots:
            seen = np.array([self.of.observations[slot] for slot in slots])
            if not np.can_cast(seen.dtype, self._observations.dtype):  # Reset gave a narrower one.
                self._observations = self._observations.astype(seen.dtype)
            self._observations[self._filled : filled] = seen
        self._memory.append(self.of.memory[slots].cpu())  # Before `features` advances it.
        self._features.append(self.of.features().cpu())
        self._rows, self._filled = end, filled

    @property
    def is_full(self) -> bool:
        return self._rows * self._features[0].shape[1] >= _MOST_FEATURES

    def side(self) -> Side:
        observations = self._observations[: self._filled]
        return Side(torch.cat(self._features), observations, torch.cat(self._memory))
