"""Several trained agents as the runs of one method: one seed each, so intervals cover training."""

import copy
import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regret._base.errors import InputError
from regret._base.names import one_or_many
from regret._base.option import flag
from regret._base.paths import without_shared_folder
from regret._method.planning.options import parsed
from regret._method.planning.plan import Plan

_FILES = ("agent", "weights", "obs_stats")

Given = Mapping[str, object]


def of_checkpoints(given: Given, plans_of: Callable[[Given], list[Plan]]) -> list[Plan]:
    """The plans for options whose files may be lists or patterns. `plans_of` takes one of each."""
    runs = files_of_runs(given)
    if len(runs) == 1:
        return plans_of({**given, **runs[0]})
    names, planned = _names(runs), []
    for run, name, seed in zip(runs, names, _seeds(given, len(runs)), strict=True):
        try:
            planned.append(plans_of({**given, **run, "seed": seed, "seeds": 1}))
        except InputError as error:
            raise InputError(f"With the checkpoint {name}: {error}") from error
    cuts = {tuple(plan.entry.origin.get("cut") for plan in plans) for plans in planned}
    if len(cuts) > 1:
        raise _not_one_method("are cut at different layers")
    return [_joined(members, names) for members in zip(*planned, strict=True)]


def files_of_runs(given: Given) -> list[dict[str, object]]:
    """Files are matched in order, and one that is given once serves every run."""
    found = {
        name: [each for source in one_or_many(given[name]) for each in _matches(name, source)]
        for name in _FILES
        if isinstance(given.get(name), str | os.PathLike | list)
        or (name == "agent" and isinstance(given.get(name), tuple))
    }
    if empty := [name for name, sources in found.items() if not sources]:
        raise InputError(f"The list for {flag(empty[0])} is empty. Give at least one.")
    counts = {name: len(sources) for name, sources in found.items() if len(sources) > 1}
    if len(set(counts.values())) > 1:
        listed = " but ".join(f"{flag(name)} names {count}" for name, count in counts.items())
        raise InputError(f"{listed}. Give one for each checkpoint, or one for all.")
    return [
        {name: sources[index % len(sources)] for name, sources in found.items()}
        for index in range(max(counts.values(), default=1))
    ]


def _matches(name: str, source: object) -> Sequence[object]:
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source).expanduser()
    file = Path(str(path).rpartition(":")[0])  # Of file.py:Class or FILE:NAME.
    if not re.search(r"[*?[]", str(path)) or path.exists() or file.is_file():
        return [source]
    if not (found := glob.glob(str(path), recursive=True)):  # noqa: PTH207 (It may be absolute.)
        raise InputError(f"{flag(name)} {source} matches no file or folder in {Path.cwd()}.")
    return sorted(found, key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each))


def _names(runs: Sequence[Given]) -> list[str]:
    differing = next((key for key in runs[0] if runs[0][key] is not runs[1][key]), "agent")
    sources = [run.get(differing) for run in runs]
    names = [
        os.fspath(source) if isinstance(source, str | os.PathLike) else f"number {index + 1}"
        for index, source in enumerate(sources)
    ]
    return without_shared_folder(names)


def _seeds(given: Given, count: int) -> Sequence[int]:
    chosen = parsed({name: given.get(name) for name in ("seed", "seeds")})
    first, seeds = chosen.get("seed", 0), chosen.get("seeds", count)
    if isinstance(seeds, list) and len(set(seeds)) == len(seeds) == count:
        return seeds
    if seeds not in (1, count) or not isinstance(first, int):
        raise InputError(
            f"Each of the {count} checkpoints is one run, with a seed of its own that counts up "
            "from --seed, a whole number. Leave out --seeds."
        )
    return range(first, first + count)


def _joined(members: Sequence[Plan], names: Sequence[str]) -> Plan:
    first = members[0]
    for member, name in zip(members, names, strict=True):
        _check_alike(first, member, f"{names[0]} and {name}")
    seeds = [member.options.run_seeds[0] for member in members]
    origin = dict(first.entry.origin)
    for kind in ("warnings", "notes"):
        said = (text for member in members for text in member.entry.origin.get(kind, ()))
        origin[kind] = list(dict.fromkeys(said))
    if len({member.subject.key for member in members}) < len(members):
        origin["warnings"].append(
            "Some of the checkpoints are the same agent, so the intervals understate how much "
            "training varies."
        )
    whole = copy.copy(first)
    whole.options = replace(first.options, seeds=seeds)
    whole.entry = replace(first.entry, label=_label(members), origin=origin)
    whole.members = dict(zip(seeds, members, strict=True))
    whole.checkpoints = dict(zip(seeds, names, strict=True))
    return whole


def _label(members: Sequence[Plan]) -> str:
    labels = [member.entry.label for member in members]
    if len(set(labels)) == 1:
        return labels[0]
    shared = re.sub(r"[\W_]*\d*$", "", os.path.commonprefix(labels))  # noqa: RUF071
    return shared if len(shared) > 2 else f"{labels[0]} and {len(labels) - 1} more"


def _check_alike(one: Plan, other: Plan, both: str) -> None:
    ours, theirs = one.bare_train.probe, other.bare_train.probe
    for space in ("observation_space", "action_space"):
        if (a := getattr(ours, space)) != (b := getattr(theirs, space)):
            raise _not_one_method(
                f"{both} have different spaces, {a} in {ours.label} and {b} in {theirs.label}"
            )
    if ours.label != theirs.label:
        raise InputError(
            f"The checkpoints {both} name different environments, {ours.label} and "
            f"{theirs.label}. Name the one to measure them in with --env."
        )
    if (one.greedy, one.continues) != (other.greedy, other.continues):
        raise _not_one_method(f"{both} have different kinds of head")


def _not_one_method(why: str) -> InputError:
    return InputError(
        f"The checkpoints {why}, so they are not runs of one method. Measure them apart, and "
        "compare the results with `regret report`."
    )
