"""What each kind of job gives back."""

import dataclasses
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from regret._base.estimates import Returns, standard_error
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


@dataclass(frozen=True, kw_only=True)
class Retrained:
    """What one search found. With no `curve` it was not needed; with no `scores`, it was behind."""

    seed: int = 0
    scores: Scores | None = None
    curve: Curve | None = None
    attainable: float | None = None
    """A value that some head on these features is known to have."""
    head: Tensors = field(default_factory=dict)
    lineage: tuple[str, ...] = ()
    """The searches whose heads it is built on, and its own last."""
    size: int = 0
    """The number of its weights."""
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
        facts = {name: getattr(self, name) for name in ("seed", "lineage", "size", "error")}
        facts |= {"curve": self.curve and dataclasses.asdict(self.curve), "table": self.attainable}
        record = Record(_facts(self.scores) | facts)
        record.put("head", self.head)
        return record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        return cls(
            **{name: facts[name] for name in ("seed", "size", "error")},
            scores=_scores(facts),
            curve=facts["curve"] and Curve(**facts["curve"]),
            attainable=facts["table"],
            head=record.group("head"),
            lineage=tuple(facts["lineage"]),
        )


@dataclass(frozen=True)
class Chosen:
    """One seed's find, as the best of several seeds'."""

    seed: int
    name: str
    selected: float
    """Its value on the episodes that chose it."""
    returns: tuple[Returns, ...]
    """On the scoring episodes of each of those seeds."""


@dataclass(frozen=True)
class Pooled:
    head: Chosen
    rival: Chosen | None
    """The best whole agent, where V* is unknown."""

    def to_record(self) -> Record:
        chosen = [each for each in (self.head, self.rival) if each]
        rows = [[c.seed, c.name, c.selected, [r.tolist() for r in c.returns]] for c in chosen]
        return Record({"chosen": rows})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        head, *rival = (
            Chosen(seed, name, selected, tuple(map(np.array, returns)))
            for seed, name, selected, returns in record.facts["chosen"]
        )
        return cls(head, rival[0] if rival else None)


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
