"""What a head's file remembers of its run, so that the whole agent can be exported later.

A supplied encoder is not copied into the run folder. Its files are named instead, and a few
observations with their features show whether what is loaded later is still that encoder.
"""

import os
from pathlib import Path

import torch

from regret._agent import Agent, as_batch
from regret._base.errors import InputError, describe
from regret._base.names import one_or_many
from regret._base.option import flag
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._environments.source import resolve
from regret._method.loading import environment_of, load_agent
from regret._method.plan import Plan
from regret._method.saved import built_in_name, load_saved
from regret._readers.request import MakeEnv

_MOST_SAMPLES, _MOST_NUMBERS = 32, 60_000


@torch.no_grad()
def recipe(plan: Plan, agent: Agent) -> Record:
    probe = plan.test.probe
    count = min(max(_MOST_NUMBERS // max(probe.observations[0].size, 1), 2), _MOST_SAMPLES)
    samples = as_batch(probe.observations[:: max(len(probe.observations) // count, 1)][:count])
    facts = {"masked": probe.masked, "greedy": plan.greedy, "entries": probe.facts["entries"]}
    record = Record({"recipe": facts | ({} if plan.blueprint else _origin(plan))})
    with seeded(0, "recipe"):
        record.put("samples", {"seen": samples, "features": agent.recognition(samples.clone())})
    return record


def restored(file: Path, record: Record, given: Json) -> Agent:
    """The encoder with the head in this file. `given` adds to what the file remembers."""
    if "agent" in record.facts:
        if extra := [name for name in given if name not in ("prefilter", "env")]:
            raise InputError(f"{file} holds its own encoder, so leave out {flag(extra[0])}.")
        agent = load_saved(file, given.get("prefilter"))
    else:
        agent = _reloaded(file, record.facts.get("recipe", {}), given)
    if samples := record.group("samples"):
        _check_same(agent.eval(), samples["seen"], samples["features"])
    return agent


def _origin(plan: Plan) -> Json:
    options, arguments = plan.options, plan.options.train_arg.values()
    sources = {"agent": options.supplied, "weights": options.weights}
    sources["obs_stats"] = options.obs_stats
    named = isinstance(options.train, str) and not (options.train_shift or options.obs_key)
    plain = all(type(each) in (bool, int, str) or _is_finite(each) for each in arguments)
    return {
        "files": {name: _located(each) for name, each in sources.items() if each is not None},
        "cut": plan.entry.origin.get("cut") if options.cut else None,
        "outputs": options.outputs,
        "prefilter": [built_in_name(each) for each in one_or_many(options.prefilter)],
        "env": [options.train, dict(options.train_arg)] if named and plain else None,
        "encoder_only": options.agent is None,
    }


def _is_finite(value: object) -> bool:
    return type(value) is float and abs(value) < float("inf")


def _located(source: object) -> str | None:
    """None for a live object."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    file = Path(str(path).rpartition(":")[0])
    return str(path.absolute()) if path.exists() or file.is_file() else os.fspath(source)


def _reloaded(file: Path, known: Json, given: Json) -> Agent:
    """A saved file never brings code with it, so only data and built-in names are looked up."""
    files = dict.fromkeys(["agent"]) | known.get("files", {})
    if "agent" in given and files["agent"] and Path(files["agent"]).exists():
        files = {"agent": None}  # Moved, and perhaps with its statistics.
    for name, source in files.items():
        is_data = source and (name != "agent" or Path(source).exists() or source[:3] == "hf:")
        if name not in given and not is_data:
            was = f", which was {source}" if source else ""
            raise InputError(
                f"{file} holds a head for your own agent, and cannot find or run that by itself. "
                f"Give {flag(name)} again{was}."
            )
    prefilters = known.get("prefilter", [])
    if "prefilter" not in given and not all(each and built_in_name(each) for each in prefilters):
        raise InputError(f"{file} was made behind your own prefilter. Give --prefilter again.")
    reading = {name: known.get(name) for name in ("cut", "outputs")}
    loading = {**files, **reading, "prefilter": prefilters, **given}
    source, env = loading.pop("agent"), loading.pop("env", None)
    make_env = resolve(env).make if env is not None else _home(source, known.get("env"))
    only = bool(known.get("encoder_only"))
    return load_agent(source, head=file, make_env=make_env, encoder_only=only, **loading)


def _home(source: object, named: tuple[str, Json] | None) -> MakeEnv | None:
    if named is not None and ":" not in named[0]:
        return resolve(named[0]).changed(named[1], None).make
    try:
        home = environment_of(source)
    except InputError:  # Most sources load without one.
        return None
    return resolve(home.env).changed(home.arguments, None).make if home else None


@torch.no_grad()
def _check_same(agent: Agent, seen: torch.Tensor, features: torch.Tensor) -> None:
    advice = "Give the --agent, --cut, --obs-stats, --prefilter and --env of the run."
    try:
        now, again = (agent.recognition(seen.clone()) for _ in range(2))
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f"The encoder fails on the run's observations ({describe(error)}). {advice}"
        ) from error
    near = 1e-3 * float(features.abs().max()) + 1e-6
    repeats = torch.equal(now, again)  # Exporting refuses one that does not.
    if now.shape != features.shape or (repeats and not torch.allclose(now, features, atol=near)):
        raise InputError(f"The encoder gives other features than in the run. {advice}")
