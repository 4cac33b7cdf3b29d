"""A first look at what the shift does to the features, which needs no training."""

from dataclasses import asdict, dataclass
from typing import Self

import torch
from torch import Tensor

from regret._agent import Agent, Recognition
from regret._agent.purity import is_pure
from regret._base.record import Record
from regret._base.seeding import generator
from regret._base.types import Shape
from regret._environments.task import Task
from regret._searches.twins import Lessons, Twins

_COPIES, _MOST_STEPS = 2, 2400
_AT_RANDOM = 0.1
_ROUNDING = 1e-6
_COMPARED = 64


@dataclass(frozen=True, kw_only=True)
class Examined:
    """The defaults rule out no search."""

    seed: int = 0
    paired: bool = True
    """The test environment is the training one, shown otherwise."""
    in_step: bool = False
    """The same actions do the same in both."""
    constant: bool = False
    """The features stay the same while the state changes."""
    merges: bool = False
    """The features ignore an entry of the observation, though it varies."""
    masked: bool = False
    episode_length: float = 1.0

    def to_record(self) -> Record:
        return Record(asdict(self))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record.facts)


def examine(
    agent: Agent, student: Recognition, shape: Shape, test: Task, home: Task | None, steps: int
) -> Examined:
    """The agent plays as well as it can, with a few random actions to vary what it meets."""
    with Twins(agent, student, test, home, _COPIES, generator(test.seed, "examine")) as twins:
        seen = twins.play(None, min(steps, _MOST_STEPS), _AT_RANDOM)
    state_changes = twins.moved or _varies(seen.known)
    return Examined(
        seed=test.seed,
        paired=not twins.apart and twins.differed,
        in_step=not twins.apart and not twins.differed,
        constant=state_changes and not _varies(seen.features),
        merges=_ignores_an_entry(student, seen, shape),
        masked=twins.masked,
        episode_length=max(twins.steps, _COPIES) / max(twins.episodes, _COPIES),
    )


def _varies(samples: Tensor) -> bool:
    return not _same(samples, samples[:1])


def _same(these: Tensor, those: Tensor) -> bool:
    """Up to rounding, which differs with a row's place in its batch."""
    floor = _ROUNDING * those.abs().mean().clamp(max=1) if those.numel() else 0.0
    return bool(((these - those).abs() <= _ROUNDING * those.abs() + floor).all())


@torch.no_grad()
def _ignores_an_entry(recognition: Recognition, seen: Lessons, shape: Shape) -> bool:
    """Give each entry in turn another observation's value, and see whether the features move."""
    these, others = (seen.shown[torch.randint(len(seen.shown), (_COMPARED,))] for _ in range(2))
    if not shape or not these.numel() or recognition.recurrent:
        return False
    if not is_pure(recognition, these.view(-1, *shape)):
        return False
    features = recognition(these.clone().view(-1, *shape))
    for entry in (these != others).any(0).nonzero()[:, 0]:
        changed = these.clone()
        changed[:, entry] = others[:, entry]
        if _same(recognition(changed.view(-1, *shape)), features):
            return True
    return False
