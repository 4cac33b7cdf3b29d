"""What one measurement found. Reports read this and nothing else.

The fields are the keys of `result.json`, which docs/run-folder.md describes. One that a later
format added has a default, so that earlier results load.
"""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

import msgspec

from regret._base.paths import without_paths
from regret._base.types import Json
from regret._base.version import FORMAT


@dataclass(frozen=True)
class Estimate:
    """A quantity over seeds, with its 95% interval. None is what was not computed."""

    mean: float | None = None
    std: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)


@dataclass(frozen=True)
class Bounds:
    """The ends of the scale in one environment: V* as `value`, and V_worst."""

    value: float | None = None
    worst: float | None = None
    source: str | None = None
    worst_source: str | None = None
    random: float | None = None
    weak: bool = False
    by: str | None = None


@dataclass(frozen=True)
class Seed:
    seed: int
    values: dict[str, float | None]
    """By quantity, as in the summary."""
    winner: str | None = None
    checkpoint: str | None = None


@dataclass(frozen=True)
class Winner:
    """The head search that won most often, and the size of its head beside the agent's own."""

    name: str
    title: str
    seed: int | None = None
    weights: int | None = None
    own_weights: int | None = None


@dataclass(frozen=True)
class Candidate:
    """One search's head. One that was dropped as clearly behind has no values."""

    seed: int
    candidate: str
    title: str | None = None
    validation: float | None = None
    value: float | None = None
    improving: bool = False
    weights: int | None = None
    steps: int | None = None
    agreement: list[float] = field(default_factory=list)
    """For a head on pictures: with the teacher on held-out episodes, as its data doubled."""


@dataclass(frozen=True)
class Repair:
    """A change before the cut, behind the agent's own head."""

    name: str
    seed: int
    title: str = ""
    layers: list[str] = field(default_factory=list)
    """The encoder's layers that were refitted. An adapter in front of it has none."""
    weights: int | None = None
    validation: float | None = None
    value: float | None = None
    chosen: bool = False
    """The one that is saved: the smallest that works, or else the best."""


@dataclass(frozen=True)
class Control:
    name: str
    seed: int
    title: str = ""
    value: float | None = None
    evidence: bool = False
    """It speaks against the encoder."""
    finding: str | None = None


@dataclass(frozen=True)
class Curve:
    """The validation return along one training."""

    seed: int
    candidate: str
    steps: list[int]
    values: list[float | None]


@dataclass(frozen=True)
class Failure:
    job: str
    seed: int | None
    error: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Those that reports and comparisons depend on. The `others` are only listed."""

    agent: str
    train: str
    test: str | None = None
    train_arg: dict[str, str] | None = None
    test_arg: dict[str, str] | None = None
    protocol: str
    preset: str
    discount: float
    threshold: float
    actions: str
    values: str
    source: Json | None = None
    """What the reader of a supplied agent found, such as its `cut`."""
    others: Json = field(default_factory=dict)

    def to_json(self) -> Json:
        return _flattened(asdict(self), "others")


@dataclass(frozen=True)
class TableRow:
    """What a study or a sweep calls one of its measurements, and where that one's files are."""

    agent: str
    test: str | None
    label: str
    folder: str = ""


@dataclass(frozen=True)
class SweepPoint:
    shift: str
    severity: float | None
    argument: str
    value: int | float | str


@dataclass(frozen=True)
class Difference:
    """This measurement less the one labelled `base`."""

    base: str
    basis: str
    """What the intervals are over."""
    summary: dict[str, Estimate]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The content of `result.json`, with types."""

    format: int = FORMAT
    split: Literal["GR", "R"]
    verdict: str
    verdict_paper: str | None = None
    explanation: str = ""
    next_step: str | None = None
    overfit: bool = False
    untrained: bool = False
    reference: Bounds
    train_reference: Bounds
    interval: str
    summary: dict[str, Estimate]
    seeds: list[Seed]
    policies: int | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    winner: Winner | None = None
    candidates: list[Candidate] = field(default_factory=list)
    repairs: list[Repair] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    at_most: bool = False
    """Nothing shows that no better head exists."""
    at_least: bool = False
    """V* is only the best agent found."""
    curves: list[Curve] = field(default_factory=list)
    settings: Settings
    environments: Json = field(default_factory=dict)
    versions: Json = field(default_factory=dict)
    explained: Json | None = None
    """What probes of the encoder found."""
    facts: Json | None = None
    """What a study measured besides."""
    row: TableRow | None = None
    point: SweepPoint | None = None

    # The rest is no part of result.json.
    views: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """One sample of what the agent sees, under `train/raw`, `train/filtered`, `test/raw` and
    `test/filtered`: an RGB picture [H, W, 3] of uint8, or the observation as float32."""
    difference: Difference | None = None

    @property
    def agent(self) -> str:
        return self.row.agent if self.row else self.settings.agent

    @property
    def test(self) -> str | None:
        return self.row.test if self.row else self.settings.test

    @property
    def label(self) -> str:
        """A short name, to tell it from others in a table or a figure."""
        return self.row.label if self.row else self.settings.agent

    @property
    def folder(self) -> str:
        """Where its own files are, within the run folder."""
        return self.row.folder if self.row else ""

    def labelled(self, label: str, agent: str | None = None) -> Self:
        return replace(self, row=TableRow(agent or self.agent, self.test, label, self.folder))

    def estimate(self, quantity: str) -> Estimate:
        return self.summary.get(quantity, Estimate())

    def per_seed(self, quantity: str) -> list[float]:
        """Of the seeds that have a value."""
        return [value for seed in self.seeds if (value := seed.values.get(quantity)) is not None]

    @classmethod
    def from_json(cls, data: Json, views: dict[str, Any] | None = None) -> Self:
        """Raises a `ValueError` or a `LookupError` that names what is missing or wrong."""
        nested = {
            "seeds": [_nested(seed, Seed, "values") for seed in data["seeds"]],
            "settings": _nested(data["settings"], Settings, "others"),
            "row": data if "label" in data else None,
            "point": data if "shift" in data else None,
            "views": views or {},
        }
        return msgspec.convert(data | nested, cls)

    def without_paths(self) -> Self:
        """Fit to be handed on."""
        return self.from_json(without_paths(self.to_json()), self.views)

    def to_json(self) -> Json:
        data: Json = msgspec.to_builtins(replace(self, views={}))
        del data["views"], data["difference"]
        data["settings"] = _flattened(data["settings"], "others")
        data["seeds"] = [_flattened(seed, "values", "checkpoint") for seed in data["seeds"]]
        return _flattened(_flattened(data, "row", "facts"), "point")


def _nested(data: Json, kind: type, rest: str) -> Json:
    """With the keys that are no field of `kind` gathered under `rest`."""
    named = {each.name for each in fields(kind)} - {rest}
    return {**data, rest: {key: value for key, value in data.items() if key not in named}}


def _flattened(data: Json, nested: str, optional: str | None = None) -> Json:
    """With the entries of `nested` in its place, and without `optional` if that is None."""
    flat: Json = {}
    for key, value in data.items():
        if key == nested:
            flat |= value or {}
        elif key != optional or value is not None:
            flat[key] = value
    return flat
