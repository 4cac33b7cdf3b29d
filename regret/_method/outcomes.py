"""What each kind of job gives back."""

import dataclasses
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from regret._base.estimates import Returns
from regret._base.record import Record, Tensors
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._values.judge import Bounds, Scores


@dataclass(frozen=True)
class Trained:
    """A whole agent."""

    curve: Curve
    weights: Record
    """The group `agent`, and `isolated NAME` for each isolated encoder."""
    collapsed: bool = False

    def to_record(self) -> Record:
        facts = {"curve": dataclasses.asdict(self.curve), "collapsed": self.collapsed}
        return Record(facts, self.weights.tensors)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        return cls(Curve(**facts["curve"]), Record({}, record.tensors), facts["collapsed"])


@dataclass(frozen=True)
class Assessed:
    """An agent as it is, in one environment."""

    scores: Scores | None
    """None for an encoder with no head."""
    bounds: Bounds | None = None
    """None where values are sampled."""
    why_sampled: str | None = None

    def to_record(self) -> Record:
        bounds = dataclasses.asdict(self.bounds) if self.bounds else {}
        return Record(_facts(self.scores) | bounds | {"why_sampled": self.why_sampled})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        bounds = Bounds(facts["ceiling"], facts["uniform"]) if "ceiling" in facts else None
        return cls(_scores(facts), bounds, facts["why_sampled"])


@dataclass(frozen=True)
class Retrained:
    """What one search found. With no `scores`, it found nothing."""

    scores: Scores | None = None
    curve: Curve | None = None
    attainable: float | None = None
    """A value that some head on these features is known to have."""
    head: Tensors = field(default_factory=dict)

    def to_record(self) -> Record:
        curve = self.curve and dataclasses.asdict(self.curve)
        record = Record(_facts(self.scores) | {"curve": curve, "table": self.attainable})
        record.put("head", self.head)
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        curve = facts["curve"] and Curve(**facts["curve"])
        return cls(_scores(facts), curve, facts["table"], record.group("head"))


@dataclass(frozen=True)
class Played:
    """A uniformly random policy's returns on the scoring episodes."""

    score: Returns

    def to_record(self) -> Record:
        return Record({"score": self.score.tolist()})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(np.array(record.facts["score"]))


@dataclass(frozen=True)
class Denoised:
    factor: float

    def to_record(self) -> Record:
        return Record({"value": self.factor})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.facts["value"])


def _facts(scores: Scores | None) -> Json:
    return {"select": scores.select.tolist(), "score": scores.score.tolist()} if scores else {}


def _scores(facts: Json) -> Scores | None:
    return Scores(np.array(facts["select"]), np.array(facts["score"])) if "score" in facts else None
