"""What a network's file remembers of its run, so that the whole agent can be exported later.

A supplied agent is not copied into the run folder. Its files are named instead, and a few
observations of the test environment show whether what is loaded later still acts as it did.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from regret._agent import Agent, as_batch
from regret._base.errors import InputError, describe
from regret._base.modules import private_copy
from regret._base.names import label_of, one_or_many, parse_call
from regret._base.option import flag
from regret._base.paths import without_paths
from regret._base.record import Record, Tensors
from regret._base.seeding import seeded
from regret._base.storage import read_record, to_json
from regret._base.types import Indices, Json
from regret._environments.probe import Probe
from regret._environments.source import Source, resolve
from regret._method.planning.loading import environment_of, load_agent
from regret._method.planning.plan import Plan
from regret._method.planning.training_env import training_env_of
from regret._method.saved import as_stored, built_in_name, load_saved
from regret._readers.frames import Arranged
from regret._runs.folder import enclosing_run, input_key, logged_inputs

_MOST_SAMPLES, _MOST_BYTES = 32, 250_000
_SOURCES = ("agent", "weights", "obs_stats", "head")
_OF_TEACHER = ("teacher", "teacher_weights", "teacher_obs_stats")
_ENVIRONMENTS = (
    *("train", "train_arg", "train_shift", "test", "test_arg", "test_shift"),
    *("obs_key", "rewards", "wrappers", "masks"),
)
"""The options that say what the two environments are."""


class Restored(NamedTuple):
    agent: Agent
    inputs: list[Path]
    """The files that it was loaded from."""
    original: Agent
    """With its own head, as it was measured."""
    loading: Json
    """The options that load the original."""


@torch.no_grad()
def recipe(plan: Plan, agent: Agent) -> Record:
    """`agent` is the one that the file stands for, with its new head or its repair."""
    raw, probe = plan.bare_test.probe, plan.test.probe
    count = min(max(_MOST_BYTES // max(probe.observations[0].nbytes, 1), 2), _MOST_SAMPLES)
    rows = np.unique(np.linspace(0, len(probe.observations) - 1, count).round().astype(int))
    seen, order = as_batch(probe.observations[rows]), _order(raw, probe)
    wrapping = [label_of(getattr(each, "name", each)) for each in plan.bare_test.source.wrappers]
    wrapping += wrappers_of(agent) if raw.classes != probe.classes else []
    needless = {"TimeLimit"} if order is None else {"TimeLimit", Arranged.__name__}
    facts = {
        "masked": probe.masked,
        "greedy": plan.greedy,
        "entries": (probe if order is None else raw).facts["entries"],
        "outline": probe.layout.outline if probe.layout and order is None else None,
        "wrappers": [name for name in wrapping if name not in needless],
        "environments": _environments(plan),
    }
    record = Record({"recipe": facts | ({} if plan.blueprint else _origin(plan))})
    with seeded(0, "recipe"):
        samples = {"features": agent.recognition(seen.clone()), "outputs": agent(seen.clone())}
    if order is not None:
        seen, samples["order"] = as_batch(raw.observations[rows]), torch.from_numpy(order).int()
    record.put("samples", samples | {"seen": seen.byte() if seen.byte().eq(seen).all() else seen})
    return record


def wrappers_of(agent: Agent) -> list[str]:
    """The prefilters that wrap the environment."""
    return [type(each).__name__ for each in agent.recognition.prefilters if hasattr(each, "wrap")]


def input_files(plans: Iterable[Plan]) -> list[Path]:
    """The files and folders that supplied agents were loaded from."""
    members = (member for plan in plans for member in plan.members.values() or [plan])
    found = (_split(source)[0] for member in members for source in _sources(member).values())
    return list(dict.fromkeys(filter(None, found)))


def restored(file: Path, record: Record, given: Json) -> Restored:
    """The agent that this file stands for. `given` adds to what the file remembers."""
    if "agent" in record.facts:
        if extra := [name for name in given if name not in ("prefilter", "env")]:
            raise InputError(f"{file} holds its own encoder, so leave out {flag(extra[0])}.")
        agent = load_saved(file, prefilter := given.get("prefilter"))
        own = file.parent.with_name("agents") / file.name
        original, loading = load_saved(own, prefilter), {"agent": own, "prefilter": prefilter}
    else:
        known = record.facts.get("recipe", {})
        needed = "teachers" in record.facts.get("head", {})
        loading = _loading(file, known, given, with_teacher=needed)
        teaching = {k: loading.pop(k) for k in [*loading] if k.startswith("teacher")}
        teacher = _teacher(known, teaching, loading) if needed else None
        original = _reloaded(known, dict(loading))
        agent = as_stored(private_copy(original), read_record(file), file, teacher)
    if samples := record.group("samples"):
        _check_same(agent.eval(), samples)
    paths = (_split(loading.get(name))[0] for name in _SOURCES)
    return Restored(agent, list(filter(None, paths)), original, loading)


def environments_of(record: Record) -> Json:
    """The options that build a run's environments, with None for each that needs a user's code."""

    def is_code(name: str, value: object) -> bool:
        names = one_or_many(value) if name in ("train", "test") or "shift" in name else []
        return any(":" in (parse_call(each)[0] if "shift" in name else each) for each in names)

    stored = record.facts.get("recipe", {}).get("environments", {"train": None})
    return {k: None if is_code(k, stored[k]) else stored[k] for k in _ENVIRONMENTS if k in stored}


def _environments(plan: Plan) -> Json:
    def as_data(value: object) -> object:
        with suppress(TypeError, ValueError):  # A live object.
            if without_paths(data := json.loads(to_json(value))) == data:
                return data
        return None

    return {
        name: as_data(value) for name in _ENVIRONMENTS if (value := getattr(plan.options, name))
    }


def _order(raw: Probe, arranged: Probe) -> Indices | None:
    """If the agent's wrappers only reorder a dictionary's numbers, where each comes from."""
    if raw.layout is None or arranged.layout is None or raw.layout == arranged.layout:
        return None
    shown, parts = {entry.name: entry for entry in raw.layout.entries}, []
    for entry in arranged.layout.entries:
        if (source := shown.get(entry.name)) is None:
            return None
        places = np.arange(source.start, source.stop)
        if source.space.shape != entry.space.shape:  # Its channels come first.
            places = np.moveaxis(places.reshape(source.space.shape or -1), -1, 0)
        parts.append(places.ravel())
    order = np.concatenate(parts)  # Both probes took the same actions from the same seeds.
    return order if np.array_equal(raw.observations[:, order], arranged.observations) else None


def _sources(plan: Plan) -> Json:
    found = {name: getattr(plan.options, name) for name in _SOURCES} | {
        "agent": plan.options.supplied
    }
    if plan.teacher:
        loading = {f"teacher_{name}": each for name, each in plan.teacher.loading.items()}
        found |= {name: loading.get(name) for name in _OF_TEACHER}
        found["teacher"] = plan.options.teacher
    return {name: source for name, source in found.items() if source is not None}


def _origin(plan: Plan) -> Json:
    options, arguments = plan.options, dict(plan.options.train_arg)
    named = isinstance(options.train, str) and not (options.train_shift or options.obs_key)
    plain = all(type(each) in (bool, int, str) or _is_finite(each) for each in arguments.values())
    env = [options.train, arguments] if named and plain else None
    paths = {name: _split(each) for name, each in _sources(plan).items()}
    return {
        "files": {name: _named(each) for name, each in _sources(plan).items()},
        "keys": {name: [input_key(path), *rest] for name, (path, *rest) in paths.items() if path},
        "cut": plan.entry.origin.get("cut") if options.cut else None,
        "outputs": options.outputs,
        "teacher_outputs": plan.teacher and plan.teacher.loading.get("outputs"),
        "prefilter": [built_in_name(each) for each in one_or_many(options.prefilter)],
        "env": env if without_paths(env) == env else None,
        "encoder_only": options.agent is None,
    }


def _is_finite(value: object) -> bool:
    return type(value) is float and abs(value) < float("inf")


def _named(source: object) -> str | None:
    """None for a live object."""
    return without_paths(os.fspath(source)) if isinstance(source, str | os.PathLike) else None


def _split(source: object) -> tuple[Path | None, str, str]:
    """The file or folder in FILE, FILE:NAME or hf:FOLDER, and the text before and after it."""
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        before, (file, colon, name) = "hf:" * text.startswith("hf:"), text.rpartition(":")
        whole = parse_call(text)[0] if before else text
        if (path := Path(whole.removeprefix(before)).expanduser()).exists():
            # A link keeps its own name.
            return path.parent.resolve() / path.name, before, text.removeprefix(whole)
        if (path := Path(file).expanduser()).is_file():
            return path.parent.resolve() / path.name, "", colon + name
    return None, "", ""


def _loading(file: Path, known: Json, given: Json, *, with_teacher: bool) -> Json:
    """A saved file never brings code with it, so only data and built-in names are looked up."""
    run = enclosing_run(file.resolve())
    logged = logged_inputs(run) if run else {}
    files = dict.fromkeys(["agent"]) | known.get("files", {})
    for name, (key, before, after) in known.get("keys", {}).items():
        if key in logged and logged[key].exists():
            files[name] = f"{before}{logged[key]}{after}"
    if "agent" in given and files["agent"] and Path(files["agent"]).exists():
        # Another copy of the agent, which may bring its own statistics.
        files = {
            name: each
            for name, each in files.items()
            if name in ("agent", "head", *_OF_TEACHER) or each == "none"
        }
    files = {name: each for name, each in files.items() if with_teacher or name not in _OF_TEACHER}
    for name, source in files.items():
        is_data = source and (
            name not in ("agent", "teacher") or Path(source).exists() or source[:3] == "hf:"
        )
        if name not in given and not is_data:
            was = f", which was {source}" if source else ""
            raise InputError(
                f"{file} was made for your own agent, and cannot find or run that by itself. "
                f"Give {flag(name)} again{was}."
            )
    prefilters = known.get("prefilter", [])
    if "prefilter" not in given and not all(each and built_in_name(each) for each in prefilters):
        raise InputError(f"{file} was made behind your own prefilter. Give --prefilter again.")
    reading = {name: known.get(name) for name in ("cut", "outputs", "teacher_outputs")}
    return {**files, **reading, "prefilter": prefilters, **given}


def _reloaded(known: Json, loading: Json) -> Agent:
    source, env = loading.pop("agent"), loading.pop("env", None)
    named = resolve(env) if env is not None else _training_env(source, known.get("env"))
    make_env = training_env_of(source).for_loading(named).make if named else None
    only = bool(known.get("encoder_only"))
    return load_agent(source, make_env=make_env, encoder_only=only, **loading)


def _teacher(known: Json, teaching: Json, loading: Json) -> Agent:
    """Only its layers are needed, since the head's file holds their weights."""
    own = {name.removeprefix("teacher_"): each for name, each in teaching.items()}
    own |= {"agent": own.pop("teacher"), "trust_pickle": loading.get("trust_pickle", False)}
    if environment_of(own["agent"]) is not None:
        return _reloaded({}, own)
    return _reloaded({"env": known.get("env")}, {"env": loading.get("env"), **own})


def _training_env(source: object, named: tuple[str, Json] | None) -> Source | None:
    if named is not None and ":" not in named[0]:
        return resolve(named[0]).changed(named[1], None)
    try:
        own = environment_of(source)
    except InputError:  # Most sources load without one.
        return None
    return resolve(own.env).changed(own.arguments, None) if own else None


@torch.no_grad()
def _check_same(agent: Agent, samples: Tensors) -> None:
    advice = "Give the --agent, --cut, --obs-stats, --prefilter and --env of the run."
    seen = samples["seen"].float()
    seen = seen[:, samples["order"]] if "order" in samples else seen
    for name, part in {"features": agent.recognition, "outputs": agent}.items():
        try:
            now, again = (part(seen.clone()) for _ in range(2))
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(
                f"The agent fails on the run's observations ({describe(error)}). {advice}"
            ) from error
        then = samples.get(name, now)  # Format 2 kept no outputs.
        near = 1e-3 * float(then.nan_to_num(posinf=0, neginf=0).abs().max()) + 1e-6
        repeats = torch.equal(now, again)  # Exporting refuses one that does not.
        if now.shape != then.shape or (repeats and not torch.allclose(now, then, atol=near)):
            raise InputError(
                f"The agent has changed: it gives other {name} than in the run. {advice}"
            )
