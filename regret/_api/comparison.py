"""How a later run differs from the first, in the same test environment."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regret._base.estimates import Returns
from regret._base.findings import Difference, Estimate, Findings
from regret._base.ratios import ONE, fieller

_VALUES = ("V_train", "V_test", "V_retrained", "V_repaired")
_BARE = "a mean alone"
"""One seed, and no episodes.csv beside it: there is no interval."""
_ONLY_NAMED_ALIKE = (
    "It is not compared with the first run. Their environments have one name, but their code, data "
    "or libraries differ, or cannot be checked."
)


class Stored(NamedTuple):
    findings: Findings
    folder: Path
    """Where its episodes.csv is."""


def with_differences(groups: Sequence[Sequence[Stored]]) -> list[Findings]:
    """A run of a later group gets a `difference` from its one counterpart in the first."""
    first, *later = groups
    found = [each.findings for each in first]
    for run in (run for group in later for run in group):
        named = [other for other in first if _task(other.findings) == _task(run.findings)]
        alike = [other for other in named if _same_environment(other.findings, run.findings)]
        difference = _difference(run, alike[0]) if len(alike) == 1 else None
        notes = run.findings.notes + [_ONLY_NAMED_ALIKE] * bool(named and not alike)
        found.append(replace(run.findings, difference=difference, notes=notes))
    return found


def _task(run: Findings) -> tuple[object, ...]:
    settings = run.settings
    if settings.test:
        return "test", settings.test, settings.test_arg, settings.discount
    return "train", settings.train, settings.train_arg, settings.discount


def _same_environment(*runs: Findings) -> bool:
    """Formats 1 and 2 have no fingerprint, so it takes a real name and no sign against it."""
    ours, theirs = (run.environments.get("test", {}) for run in runs)
    if "fingerprint" in ours and "fingerprint" in theirs:
        return ours["fingerprint"] is not None and ours["fingerprint"] == theirs["fingerprint"]
    shared = ours.keys() & theirs.keys() & {"id", "arguments", "wrappers", "step_limit"}
    return "<lambda>" not in str(_task(runs[0])) and all(ours[k] == theirs[k] for k in shared)


def _difference(run: Stored, base: Stored) -> Difference | None:
    """Regrets share one scale here, the wider of the two, or a weak V* would flatter its run."""
    ours, theirs = run.findings, base.findings
    if not (ours.seeds and theirs.seeds):
        return None
    samples, basis = _samples(run, base)
    split = ours.split
    own = "V_test" if split == "GR" else "V_train"
    weights: dict[str, dict[str, float]] = {key: {key: 1} for key in _VALUES}
    if unit := _unit(f"{split}_rec", ours, theirs):
        weights[split] = {own: -unit}
        weights[f"{split}_rec"] = {"V_retrained": -unit}
        weights[f"{split}_dec"] = {"V_retrained": unit, own: -unit}
    summary = {}
    for name, terms in weights.items():
        if all(key in side for key in terms for side in samples):
            total = [
                (sign * weight, side[key])
                for sign, side in zip((1, -1), samples, strict=True)
                for key, weight in terms.items()
            ]
            found = fieller(total, ONE)
            summary[name] = Estimate(found.mean) if _BARE in basis else Estimate(*found)
    return Difference(theirs.label, basis, summary)


def _unit(regret: str, *runs: Findings) -> float | None:
    """The regret that one unit of return makes."""
    if any(run.estimate(regret).mean is None for run in runs):
        return None
    ends = [end for run in runs for end in (run.reference.value, run.reference.worst)]
    return 1 / float(np.ptp(np.array(ends)))


def _samples(*runs: Stored) -> tuple[list[dict[str, Returns]], str]:
    """Samples of one length count as pairs. That is sound where they are independent too."""
    played = [_episodes(run) for run in runs]
    seeds = [[each.seed for each in run.findings.seeds] for run in runs]
    kinds = [_varies_by(run, episodes) for run, episodes in zip(runs, played, strict=True)]
    samples = [
        {key: np.array([*returns.values()]) for key, returns in episodes.items()}
        if kind == "episodes"
        else _by_seed(run)
        for run, episodes, kind in zip(runs, played, kinds, strict=True)
    ]
    if kinds[0] != kinds[1]:
        return samples, f"{kinds[0]} against {kinds[1]}"
    if kinds[0] == "episodes":
        same = [*played[0]["V_retrained"]] == [*played[1]["V_retrained"]]
        return samples, "paired episodes" if same else "episodes"
    return samples, "paired seeds" if kinds[0] == "seeds" and seeds[0] == seeds[1] else kinds[0]


def _varies_by(run: Stored, episodes: dict[str, dict[int, float]]) -> str:
    """One policy's value varies by episode. Where each seed has its own, it varies by seed."""
    found = run.findings
    if (found.policies or len(found.seeds)) > 1:
        return "seeds"
    if found.settings.values == "exact":
        return "exact values"
    if all(key in episodes for key in _by_seed(run) if key != "V_repaired"):
        return "episodes"
    return "seeds" if len(found.seeds) > 1 else _BARE


def _by_seed(run: Stored) -> dict[str, Returns]:
    columns = {key: run.findings.per_seed(key) for key in _VALUES}
    return {
        key: np.array(each) for key, each in columns.items() if len(each) == len(run.findings.seeds)
    }


def _episodes(run: Stored) -> dict[str, dict[int, float]]:
    """The return of each reset seed, for each value. Nothing if the file is not this run's."""
    found = defaultdict[str, dict[int, float]](dict)
    try:
        with (run.folder / "episodes.csv").open(encoding="utf-8", newline="") as file:
            for line in csv.DictReader(file):
                found[line["value"]][int(line["reset_seed"])] = float(line["return"])
    except (OSError, KeyError, TypeError, ValueError):
        return {}
    return {
        key: dict(sorted(found[key].items()))
        for key, means in _by_seed(run).items()
        if found[key] and np.isclose(np.mean([*found[key].values()]), means.mean())
    }
