"""Agents and heads in safetensors files, with the plain facts that rebuild their networks."""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

import safetensors
from torch import nn

from regret._agent import Agent, Decision, Recognition
from regret._agent.pictures import Picture
from regret._agent.prefilters import known_prefilters, resolve_prefilters
from regret._base.errors import InputError, describe
from regret._base.names import label_of, one_or_many, parse_call
from regret._base.paths import without_paths
from regret._base.record import Record, Tensors
from regret._base.seeding import seeded
from regret._base.settings import PPO, SAC, Network
from regret._base.storage import read_record
from regret._base.types import Json, PathLike
from regret._learning.blueprint import Blueprint, Subject
from regret._learning.heads import HeadPlan
from regret._learning.learners import LEARNERS, learner_of
from regret._method.work.outcomes import ORIGINAL
from regret._repairs import Repaired
from regret._searches import holds_the_teacher, rebuilt
from regret._spaces.actions import Actions, actions_from
from regret.objectives import Objective

_SHAPING = ("normalisation", "width_factor", "reward_weight", "transition_weight")
"""The switches of an objective that shape the network; the rest only shape its training."""


def agent_record(subject: Subject, trained: Record, prefilter: object) -> Record:
    """An agent that was trained here. `prefilter` is as the user gave it."""
    blueprint = subject.source
    part = f"isolated {subject.isolated}" if subject.isolated else "agent"
    assert isinstance(blueprint, Blueprint)
    categories = blueprint.categories
    facts = {
        "prefilters": [
            {"label": without_paths(label_of(given)), "name": built_in_name(given)}
            for given in one_or_many(prefilter)
        ],
        "shape": blueprint.shape,
        "categories": categories and [categories.start, categories.stop],
        "pictures": blueprint.pictures,
        "actions": blueprint.actions.facts(),
        "network": dataclasses.asdict(blueprint.network),
        "learner": learner_facts(blueprint.learner),
        "objective": {key: getattr(blueprint.objective, key) for key in _SHAPING},
        "action_repeat": blueprint.action_repeat,
        "random_actions": blueprint.random_actions,
        "masking": subject.masking,
        "isolated": subject.isolated,
    }
    record = Record({"agent": facts})
    record.put(part, trained.group(part))
    return record


def head_record(
    own: Record,
    agent: Agent,
    heads: HeadPlan,
    lineage: Sequence[str],
    weights: Tensors,
) -> Record:
    """A retrained head, with the agent's own record where there is one."""
    facts = {
        "candidate": lineage[-1] if lineage else ORIGINAL,
        "lineage": lineage,
        "observation": heads.observation,
        "width": heads.width,
        "hidden": heads.hidden,
        "actions": heads.actions.facts(),
        "learner": learner_facts(heads.learner),
        **_digests(agent),
    }
    if heads.teachers and holds_the_teacher(lineage):
        facts["teachers"] = heads.teachers
    record = Record(own.facts | {"head": facts}, dict(own.tensors))
    record.put("head", weights)
    return record


def is_saved(source: object) -> TypeGuard[PathLike]:
    """Whether this names a file that regret wrote."""
    if not (isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".safetensors")):
        return False
    try:
        with safetensors.safe_open(source, "pt") as file:
            return "regret" in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return False


def load_saved(path: PathLike, prefilter: object = None) -> Agent:
    """The agent in a run folder's `agents/`, `heads/` or `repairs/` file."""
    record = read_record(Path(path))
    if "agent" not in record.facts and "repair" in record.facts:
        raise InputError(
            f"{path} holds only what a repair changed in your own agent. Load it with "
            f"regret.load_agent(your_agent, repair={os.fspath(path)!r})."
        )
    if "agent" not in record.facts:
        raise InputError(
            f"{path} holds no encoder. If it is a head retrained for your own agent, give that "
            "agent with --agent and this file with --head. In Python: "
            f"regret.load_agent(your_agent, head={os.fspath(path)!r})."
        )
    facts = record.facts["agent"]
    if custom := [each["label"] for each in facts["prefilters"] if not built_in_name(each["name"])]:
        if not one_or_many(prefilter):
            raise InputError(
                f"{path} was trained behind {', '.join(custom)}, and a saved file never brings "
                "code with it. Give the same prefilters again with --prefilter."
            )
        own, prefilter = prefilter, None
    else:
        own = [each["name"] for each in facts["prefilters"]]
    blueprint = Blueprint(
        prefilters=tuple(resolve_prefilters(own)),
        shape=tuple(facts["shape"]),
        categories=facts["categories"] and range(*facts["categories"]),
        pictures=tuple(Picture(start, tuple(shape)) for start, shape in facts.get("pictures", ())),
        actions=actions_from(facts["actions"]),
        network=Network(**facts["network"]),
        learner=_learner(facts["learner"]),
        objective=Objective(**facts["objective"]),
        action_repeat=facts["action_repeat"],
        random_actions=facts["random_actions"],
    )
    try:
        with seeded(0, "load"):
            agent = Subject(blueprint, facts["masking"], facts["isolated"]).frozen(record)
    except RuntimeError as error:
        raise InputError(f"{path} does not fit these prefilters ({describe(error)}).") from error
    agent = as_stored(agent, record, path)
    loaded = Agent(agent.recognition, agent.decision, prefilter=prefilter)
    loaded._critic = agent._critic
    return loaded


def with_head(agent: Agent, record: Record, name: object, teacher: Agent | None = None) -> Agent:
    """The agent's encoder with the retrained head of a record, which may hold a teacher."""
    if "head" not in record.facts:
        raise InputError(f"{name} holds no retrained head. Those are in a run folder's heads/.")
    facts = record.facts["head"]
    _check_made_for(agent, facts, name, keeps_head=facts["candidate"] == ORIGINAL)
    if (teachers := facts.get("teachers")) and teacher is None:
        raise InputError(
            f"{name} holds a copy of the teacher's layers, and cannot be built without it. "
            "`regret export` writes the encoder and this head as one file."
        )
    decision: Decision | None = agent.decision
    if facts["candidate"] != ORIGINAL:
        heads = HeadPlan(
            width=facts["width"],
            hidden=tuple(facts["hidden"]),
            actions=actions_from(facts["actions"]),
            learner=_learner(facts["learner"]),
            observation=tuple(facts.get("observation", ())),
            teachers=teachers and (teachers[0], tuple(teachers[1])),
        )
        lineage = facts.get("lineage", [facts["candidate"]])  # Format 1 built on no other head.
        with seeded(0, "load"):
            decision = rebuilt(teacher or agent, heads, lineage, record.group("head"))
    return Agent(agent.recognition, decision).eval()


def repair_record(own: Record, agent: Agent, actions: Actions, repair: Record) -> Record:
    """What a repair changed in the encoder, with the agent's own record where there is one."""
    facts = repair.facts | {"actions": actions.facts(), **_digests(agent)}
    record = Record(own.facts | {"repair": facts}, dict(own.tensors))
    record.put("repair", repair.tensors)
    return record


def with_repair(agent: Agent, record: Record, name: object) -> Agent:
    """The repaired encoder of a record, with the agent's own head."""
    if "repair" not in record.facts:
        raise InputError(f"{name} holds no repair. Those are in a run folder's repairs/.")
    _check_made_for(agent, facts := record.facts["repair"], name, keeps_head=True)
    repaired = Repaired.from_record(Record(facts, record.group("repair")), agent.recognition)
    return Agent(repaired.recognition, agent.decision).eval()


def as_stored(agent: Agent, record: Record, name: object, teacher: Agent | None = None) -> Agent:
    """With the head or the repair that the record holds, if either."""
    if "repair" in record.facts:
        return with_repair(agent, record, name)
    return with_head(agent, record, name, teacher) if "head" in record.facts else agent


def learner_facts(learner: PPO | SAC) -> Json:
    return {"name": learner_of(learner).name, **dataclasses.asdict(learner)}


def _learner(facts: Json) -> PPO | SAC:
    settings = {key: value for key, value in facts.items() if key != "name"}
    return LEARNERS[facts["name"]].settings_type(**settings)


def built_in_name(prefilter: object) -> str | None:
    """Only a built-in name is looked up on loading, since importing another could run anything."""
    known = known_prefilters()
    if isinstance(prefilter, str):
        return prefilter if parse_call(prefilter)[0].lower() in map(str.lower, known) else None
    kind = prefilter if isinstance(prefilter, type) else type(prefilter)
    arguments = {} if kind is prefilter else getattr(prefilter, "__dict__", {})
    own = ",".join(f"{k}={v!r}" for k, v in arguments.items() if k[0] != "_" and k != "training")
    name = f"{kind.__name__}:{own}" if own else kind.__name__
    return name if kind in known.values() else None


def _check_made_for(agent: Agent, facts: Json, name: object, *, keeps_head: bool) -> None:
    found = _digests(agent)
    if facts["encoder"] != found["encoder"]:
        raise InputError(
            f"{name} was made for another encoder, or the agent has changed since. Give the "
            "agent, cut and statistics of the run that saved it."
        )
    if keeps_head and facts.get("own_head", found["own_head"]) != found["own_head"]:
        raise InputError(
            f"{name} uses the agent's own head, which has changed since the run. Give the agent "
            "as it was then, or measure this one."
        )


def _digests(agent: Agent) -> dict[str, str]:
    """Of the weights, whatever their names. Formats 1 and 2 stored only the encoder's."""
    parts = {"encoder": agent.recognition, "own_head": Recognition(agent.decision or nn.Identity())}
    return {
        name: hashlib.sha256(" ".join(sorted(part.digests().values())).encode()).hexdigest()
        for name, part in parts.items()
    }
