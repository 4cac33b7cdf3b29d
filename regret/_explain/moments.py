"""What an explanation is made from: observations in both environments, with the true state."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from regret._agent import Agent
from regret._base.seeding import generator
from regret._base.types import Array, Indices
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._pairs import Lockstep, Pairs, Side
from regret._pairs.lockstep import EXPLORATION, OBSERVATION_BYTES
from regret._pairs.state import StateFunction, Witness

COPIES = 24  # Intervals are over episodes, so many short stretches beat a few long ones.
_TRIAL_STEPS = 64


@dataclass(frozen=True)
class Moments:
    """N moments in one environment."""

    observations: Array
    memory: Tensor
    """The encoder's state before each observation."""
    episode: Indices
    state: dict[str, Array]
    device: str
    """Where the encoder is."""

    @classmethod
    def of(cls, pairs: Pairs, side: Side, most: int, device: str) -> Self:
        """Up to `most` of the moments whose observations were kept."""
        chosen: slice | Indices = slice(None)  # Which copies nothing.
        if len(pairs.kept) > most:
            chosen = np.sort(np.random.default_rng(0).permutation(len(pairs.kept))[:most])
        rows = pairs.kept[chosen]
        state = {name: values[rows] for name, values in pairs.state.items()}
        seen, memory = side.observations[chosen], side.memory[chosen]
        return cls(seen, memory, pairs.episode[rows], state, device)

    def __len__(self) -> int:
        return len(self.episode)


@dataclass(frozen=True)
class Sample:
    train: Moments
    test: Moments
    """The same object where there is no test environment."""
    paired: bool
    """Whether row n of both is one moment, shown in two ways."""

    @classmethod
    def of(cls, pairs: Pairs, most: int, device: str) -> Self:
        train = Moments.of(pairs, pairs.clean, most, device)
        if pairs.shown is pairs.clean:
            return cls(train, train, paired=True)
        return cls(train, Moments.of(pairs, pairs.shown, most, device), paired=True)


def collect(
    agent: Agent,
    train: Task,
    test: Task | None,
    steps: int,
    most: int,
    read_state: StateFunction | None,
) -> Sample:
    """In step where the two environments allow it. Otherwise the agent plays in each alone."""

    def play(task: Task, beside: Task | None) -> Pairs | None:
        rng, sees = generator(task.seed, "explain"), agent.recognition
        with Lockstep(
            agent, sees, task, beside, COPIES, rng, with_state=True, read_state=read_state
        ) as both:
            pairs = both.play(
                None, steps, EXPLORATION, room=min(OBSERVATION_BYTES, most * both.row_bytes)
            )
        return None if both.apart else pairs

    def alone(task: Task) -> Moments:
        pairs = play(task, None)
        assert pairs is not None
        return Moments.of(pairs, pairs.clean, most, task.device)

    in_step = share_their_state(agent, train, test or train, read_state)
    if test is None:
        return Sample(moments := alone(train), moments, paired=True)
    if in_step and (pairs := play(test, train)):
        return Sample.of(pairs, most, test.device)
    return Sample(alone(train), alone(test), paired=False)


def share_their_state(
    agent: Agent, train: Task, test: Task, read_state: StateFunction | None = None
) -> bool:
    """Whether a short trial of the same random actions keeps both in the same true state.

    Equal rewards are not enough: MountainCar pays the same wherever the car is. The trial also
    brings out a state function's mistakes before anything is collected.
    """
    same = comparable = True

    def witnessed(task: Task) -> tuple[Stepper, Witness]:
        opened = task.open(1, lambda env: Witness(agent.recognition.wrap(env), read_state))
        (stepper,) = stack.enter_context(opened)
        assert isinstance(stepper.env, Witness)
        return stepper, stepper.env

    with ExitStack() as stack:
        both = witnessed(train), witnessed(test)
        steppers, witnesses = [each[0] for each in both], [each[1] for each in both]
        ended = True
        for step in range(_TRIAL_STEPS):
            if ended:
                for stepper in steppers:
                    stepper.reset(step)
            here, there = (witness.read() for witness in witnesses)
            equal = here.keys() == there.keys() and all(_close(here[k], there[k]) for k in here)
            if step == 0 and not equal and witnesses[0].reads_observation:
                comparable = False  # The shift is inside the simulator, so only rewards can tell.
            same &= equal
            actions = [each.actions.random(generator(step), each.mask) for each in steppers]
            ends = [any(each.step(a)[2:]) for each, a in zip(steppers, actions, strict=True)]
            ended = any(ends)
    return same or not comparable


def _close(first: float, second: float) -> bool:
    both_absent = math.isnan(first) and math.isnan(second)
    return both_absent or math.isclose(first, second, rel_tol=1e-4, abs_tol=1e-6)
