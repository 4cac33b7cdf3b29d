"""A first look at what the shift does to the features, which needs no training."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import torch
from torch import Tensor

from regret._agent import Agent, Recognition, as_batch
from regret._agent.networks import suited_encoder
from regret._agent.purity import is_pure
from regret._base.record import Record
from regret._base.seeding import generator
from regret._base.types import Shape
from regret._environments.task import Task
from regret._pairs import LARGEST_VECTOR, Lockstep, Side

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
    pictures: bool = False
    """The observation is a picture, or as large as one."""
    episode_length: float = 1.0

    def to_record(self) -> Record:
        return Record(asdict(self))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record.facts)


def examine(
    agent: Agent, student: Recognition, shape: Shape, test: Task, training: Task | None, steps: int
) -> Examined:
    """The agent plays as well as it can, with a few random actions to vary what it meets."""
    room = 2**26 if math.prod(shape) <= LARGEST_VECTOR else 0
    with Lockstep(agent, student, test, training, _COPIES, generator(test.seed, "examine")) as both:
        seen = both.play(None, min(steps, _MOST_STEPS), _AT_RANDOM, room=room)
    state_changes = both.moved or _varies(seen.clean.features)
    return Examined(
        seed=test.seed,
        paired=not both.apart and both.differed,
        in_step=not both.apart and not both.differed,
        constant=state_changes and not _varies(seen.shown.features),
        merges=_ignores_an_entry(student, seen.shown, shape, test.device),
        masked=both.masked,
        pictures=not room or (len(shape) > 1 and suited_encoder(shape) != "mlp"),
        episode_length=max(both.steps, _COPIES) / max(both.episodes, _COPIES),
    )


def _varies(samples: Tensor) -> bool:
    return not _same(samples, samples[:1])


def _same(these: Tensor, those: Tensor) -> bool:
    """Up to rounding, which differs with a row's place in its batch."""
    floor = _ROUNDING * those.abs().mean().clamp(max=1) if those.numel() else 0.0
    return bool(((these - those).abs() <= _ROUNDING * those.abs() + floor).all())


@torch.no_grad()
def _ignores_an_entry(recognition: Recognition, seen: Side, shape: Shape, device: str) -> bool:
    """Give each entry in turn another observation's value, and see whether the features move."""
    if not shape or not len(seen.observations) or recognition.recurrent:
        return False
    flat = as_batch(seen.observations, device).flatten(1)
    these, others = (flat[torch.randint(len(flat), (_COMPARED,))] for _ in range(2))
    if not is_pure(recognition, these.view(-1, *shape)):
        return False
    features = recognition(these.clone().view(-1, *shape))
    for entry in (these != others).any(0).nonzero()[:, 0]:
        changed = these.clone()
        changed[:, entry] = others[:, entry]
        if _same(recognition(changed.view(-1, *shape)), features):
            return True
    return False
