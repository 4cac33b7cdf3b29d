"""What each kind of job gives back."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from regret._base.estimates import Returns, standard_error
from regret._base.findings import Repair
from regret._base.record import Record
from regret._base.storage import checksum
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._pairs import Pairs
from regret._values.evaluator import Bounds, Scores

ORIGINAL = "original"
"""The name of the agent's own head among the candidates."""
TEACHER = "teacher"
"""And that of the agent given as `--teacher`, among those with another encoder."""
_PLAIN = ("name", "seed", "size", "own_shape", "attainable", "error")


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

    def regret_key(self) -> str:
        return self._checksum

    @cached_property
    def _checksum(self) -> str:
        return checksum(self.weights)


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


@dataclass(frozen=True, kw_only=True)
class Retrained:
    """A head, a repair or a whole agent. With no `scores` it was behind, or there was none."""

    name: str
    seed: int = 0
    scores: Scores | None = None
    curve: Curve | None = None
    weights: Record = field(default_factory=Record)
    """A state dict, or else a repair's own record."""
    size: int = 0
    """The number of weights of a head or a repair."""
    lineage: tuple[str, ...] = ()
    """For a head, the searches whose heads it is built on, and its own last."""
    own_shape: bool = False
    """A head with the same layers as the agent's own."""
    attainable: float | None = None
    """A value that some head on these features is known to have."""
    agreement: tuple[float, ...] = ()
    """With the teacher on held-out episodes, each time that its data doubled."""
    error: str | None = None
    """Why an optional search gave up."""

    @property
    def selected(self) -> float:
        return float(self._scored.select.mean())

    @property
    def error_of_selection(self) -> float:
        return standard_error(self._scored.select)

    @property
    def returns(self) -> Returns:
        return self._scored.score

    @property
    def value(self) -> float:
        return float(self.returns.mean())

    @property
    def steps(self) -> int:
        return self.curve.steps[-1] if self.curve else 0

    @property
    def _scored(self) -> Scores:
        assert self.scores is not None
        return self.scores

    def to_record(self) -> Record:
        facts = {name: getattr(self, name) for name in (*_PLAIN, "lineage", "agreement")}
        facts |= {"curve": self.curve and dataclasses.asdict(self.curve)}
        record = Record(_facts(self.scores) | facts | {"weights": self.weights.facts})
        record.put("weights", self.weights.tensors)
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        return cls(
            **{name: facts[name] for name in _PLAIN},
            scores=_scores(facts),
            curve=facts["curve"] and Curve(**facts["curve"]),
            weights=Record(facts["weights"], dict(sorted(record.group("weights").items()))),
            lineage=tuple(facts["lineage"]),
            agreement=tuple(facts["agreement"]),
        )

    def regret_key(self) -> str:
        return checksum(self.to_record())


@dataclass(frozen=True)
class Repairs:
    best: Retrained
    """The smallest that works, or else the best. It has no scores if none was worth playing."""
    tried: list[Repair]
    errors: dict[str, str]
    """Why some gave up."""

    def to_record(self) -> Record:
        record = self.best.to_record()
        record.facts |= {"tried": [*map(dataclasses.asdict, self.tried)], "errors": self.errors}
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        tried = [Repair(**each) for each in record.facts["tried"]]
        return cls(Retrained.from_record(record), tried, record.facts["errors"])


@dataclass(frozen=True)
class StoredPairs:
    """Left compressed until a job reads them."""

    record: Record

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        record = pairs.to_record()
        return cls(Record(record.facts | {"checksum": checksum(record)}, record.tensors))

    def unpacked(self, *, large: bool = True) -> Pairs:
        return Pairs.from_record(self.record, large=large)

    def to_record(self) -> Record:
        return self.record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record)

    def regret_key(self) -> str:
        return str(self.record.facts["checksum"])


@dataclass(frozen=True)
class Played:
    """The returns of one policy."""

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
