"""Read `Findings.data`. Every format goes through here, so all name things alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from regret._base.errors import InputError
from regret._base.findings import Findings
from regret._base.types import Json
from regret._report.cells import Numeral, finite, number, one_line, plus_minus

# In the order of display. Raw values come first, and each estimate follows the one it qualifies.
MEANINGS = {
    "V_train": "return in training",
    "V_test": "return in test",
    "V_retrained": "return with the best head",
    "V_retrained_paper": "by the paper's protocol",
    "R": "regret in training",
    "R_rec": "recognition regret",
    "R_rec_paper": "by the paper's protocol",
    "R_rec_floor": "its lower bound",
    "R_dec": "decision regret",
    "R_dec_paper": "by the paper's protocol",
    "GE": "generalization error",
    "GR": "generalization regret",
    "GR_rec": "recognition regret",
    "GR_rec_paper": "by the paper's protocol",
    "GR_rec_floor": "its lower bound",
    "GR_dec": "decision regret",
    "GR_dec_paper": "by the paper's protocol",
    "DF": "denoising factor",
    "DF_ood": "denoising factor in test",
}

SOURCES = {
    "exact": "exact, by planning",
    "trained": "a trained agent",
    "best seed": "the best seed",
    "random": "a random policy",
}


def in_display_order(keys: Iterable[str]) -> list[str]:
    """Each key once: the known ones first, then the others as they came."""
    present = dict.fromkeys(keys)
    return [key for key in MEANINGS if key in present] + [k for k in present if k not in MEANINGS]


class Estimate(NamedTuple):
    """A quantity over seeds, with its 95% interval."""

    mean: float | None
    std: float | None
    low: float | None
    high: float | None

    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    def brief(self) -> Numeral:
        """The mean ± the longer arm of the interval."""
        if self.mean is None or self.low is None or self.high is None:
            return number(self.mean)
        return plus_minus(self.mean, max(self.high - self.mean, self.mean - self.low))


class Run:
    """One measurement, as the reports see it."""

    def __init__(self, findings: Findings) -> None:
        self.data = data = findings.data
        self.views = findings.views
        self.label = one_line(findings.label)
        self.settings: Json = data.get("settings") or {}
        self.seeds: list[Json] = data.get("seeds") or []
        self.split: str = data.get("split", "GR")
        self.verdict: str = data.get("verdict") or "inconclusive"
        self.agent: str | None = data.get("agent", self.settings.get("agent"))
        self.test: str | None = data.get("test", self.settings.get("test"))
        self.method = one_line(data.get("method") or self.agent or self.label)
        self.reference: Json = data.get("reference") or {}

    def estimate(self, key: str) -> Estimate:
        entry = (self.data.get("summary") or {}).get(key) or {}
        return Estimate(*(finite(entry.get(name)) for name in Estimate._fields))

    def return_lost(self, key: str = "V_test") -> float | None:
        """V_train less this value, on the training environment's scale, which no shift moves."""
        ends = self.data.get("train_reference") or {}
        best, worst = finite(ends.get("value")), finite(ends.get("worst"))
        before, after = self.estimate("V_train").mean, self.estimate(key).mean
        if best is None or worst is None or before is None or after is None:
            return None
        return None if self.estimate("R").mean is None else (before - after) / (best - worst)

    def difference(self, key: str) -> Estimate:
        """From the run that it is compared with, if it is."""
        entry = self.data.get("difference", {}).get("summary", {}).get(key, {})
        return Estimate(*(finite(entry.get(name)) for name in Estimate._fields))

    def per_seed(self, key: str) -> list[float]:
        return [value for seed in self.seeds if (value := finite(seed.get(key))) is not None]

    def quantities(self) -> list[str]:
        """The keys of the summary that have a value."""
        keys = in_display_order(self.data.get("summary") or {})
        return [key for key in keys if self.estimate(key).mean is not None]

    def headline(self) -> str:
        """The verdict, with what qualifies it."""
        flags = [flag for flag in ("overfit", "untrained") if self.data.get(flag)]
        return f"{self.verdict} ({', '.join(flags)})" if flags else self.verdict

    def brief_verdict(self) -> str:
        """For a row. An untrained agent's verdict would mislead without that word."""
        return f"{self.verdict} (untrained)" if self.data.get("untrained") else self.verdict

    def spell(self, key: str, value: float | None) -> Numeral:
        """Returns are in the user's unit, so where all are tiny they are not rounded to zero."""
        value, ends = finite(value), [finite(self.reference.get(end)) for end in ("value", "worst")]
        size = max(abs(each or 0) for each in (value, *ends))
        if key.startswith("V") and value and size < 0.01:
            return Numeral(f"{value:.2e}")
        return number(value)

    def facts(self) -> dict[str, str]:
        """What was compared, and against what."""
        parts = [
            f"{'sampled' if choice == 'sample' else choice} {name}"
            for name in ("protocol", "preset", "values", "actions")
            if (choice := self.settings.get(name))
        ]
        if self.settings.get("discount") not in (None, 1):
            parts.append(f"discount {self.settings['discount']}")
        train_reference = self.data.get("train_reference") if self.split == "GR" else None
        facts = {
            "Agent": self.agent,
            "Cut": (self.settings.get("source") or {}).get("cut"),
            "Train" if self.split == "GR" else "Environment": self.settings.get("train"),
            "Test": self.test if self.split == "GR" else None,
            "Method": ", ".join([_counted(len(self.seeds), "seed"), *parts]),
            "Reference": self._scale(self.reference),
            "In training": self._scale(train_reference or {}),
            "Best head": self._winners(),
            "Intervals": self.data.get("interval"),
        }
        return {name: one_line(str(text)) for name, text in facts.items() if text}

    def remarks(self) -> list[tuple[str, str]]:
        """(kind, sentence) for each failure, warning and note, gravest first."""
        failures = [f"{f['job']}: {f['error']}" for f in self.data.get("failures") or []]
        kinds = {
            "Failed": failures,
            "Warning": self.data.get("warnings") or [],
            "Note": self.data.get("notes") or [],
        }
        return [(kind, one_line(text)) for kind, texts in kinds.items() for text in texts]

    def meaning(self, key: str) -> str:
        return MEANINGS.get(key, "") + ", at most" * self.is_bound(key)

    def is_bound(self, key: str) -> bool:
        """Without evidence against the encoder, its regret is only an upper bound."""
        return key == f"{self.split}_rec" and bool(self.data.get("at_most"))

    def control_findings(self) -> list[tuple[str, str]]:
        """("Control", sentence) once for each control that has something to say."""
        said = {
            c["name"]: c["finding"] for c in self.data.get("controls") or [] if c.get("finding")
        }
        return [("Control", one_line(f"{name}: {text}")) for name, text in said.items()]

    def _scale(self, reference: Json) -> str:
        ends = []
        for name, key, origin in (("V*", "value", "source"), ("worst", "worst", "worst_source")):
            if finite(reference.get(key)) is not None:
                source = reference.get(origin) or "source unknown"
                weak = "; weak" if key == "value" and reference.get("weak") else ""
                value = self.spell("V", reference[key])
                ends.append(f"{name} {value} ({SOURCES.get(source, source)}{weak})")
        return ", ".join(ends)

    def _winners(self) -> str:
        wins = Counter(seed["winner"] for seed in self.seeds if seed.get("winner"))
        if len(wins) == 1 and (best := self.data.get("winner")):
            size = f"; {best['weights']:,} weights" if best.get("weights") else ""
            if size and best.get("own_weights"):
                size += f", against the agent's own {best['own_weights']:,}"
            return f"{best['name']}: {best['title']}{size}"
        return ", ".join(f"{name} ({_counted(n, 'seed')})" for name, n in wins.most_common())


def read(runs: Sequence[Findings]) -> list[Run]:
    if not runs:
        raise InputError("There is nothing to report. Give at least one result.")
    return [Run(findings) for findings in runs]


def split_names(runs: Sequence[Run]) -> str:
    return " or ".join(sorted({run.split for run in runs}))


def split_labels(runs: Sequence[Run]) -> list[str]:
    """The labels. Among splits of GR, a split of R is marked as one."""
    mixed = len({run.split for run in runs}) > 1
    return [f"{run.label} (R)" if mixed and run.split == "R" else run.label for run in runs]


def shared_remarks(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """The remarks of several runs, each said once and led by the runs it concerns."""
    concerned: dict[tuple[str, str], dict[int, str]] = {}
    for index, run in enumerate(runs):
        for remark in run.remarks():
            concerned.setdefault(remark, {})[index] = run.label
    remarks = [
        (kind, f"{'All runs' if len(who) == len(runs) else '; '.join(who.values())}: {text}")
        for (kind, text), who in concerned.items()
    ]
    return sorted(remarks, key=lambda remark: ("Failed", "Warning", "Note").index(remark[0]))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
