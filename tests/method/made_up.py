"""The real method on a real plan, with made-up returns in place of its jobs."""

from functools import cache
from unittest import mock

import numpy as np
from exact.toys import Groups, head_with, random_pair
from torch import nn

import regret
from regret._base.record import Record
from regret._learning.fit import Curve
from regret._method.analysis.findings import findings
from regret._method.analysis.split import Split
from regret._method.method import measure
from regret._method.planning.plan import Plan, plans
from regret._method.planning.probed import EnvCache
from regret._method.results import Run
from regret._method.work.outcomes import Repairs, Retrained, StoredPairs, Trained
from regret._runs.awaiting import Task
from regret._searches.examination import Examined

PAIR = random_pair(0)
NOISE = np.tile([-0.02, 0.02], 8)
FAILS = object()
RISING = np.linspace(0, 1, 11)


@cache
def plan_of(**options):
    """Each seed stands for an encoder of its own, so that all its values can be made up."""
    agent = regret.Agent(Groups((0,) * 8), head_with([[0, 0]]))
    agent.recognition.encoder.unused = nn.Linear(1, 1)  # So that it can be fine-tuned.
    given = {"train": PAIR[0], "test": PAIR[1], "agent": agent, "sampled": True, "seeds": 3}
    return plans(given | {"optimal": 1, "worst": 0} | options, EnvCache())[0]


def returns(value, *, select=None, curve=None, **more):
    values = [value] * 11 if curve is None else (value * curve).tolist()
    return {
        **Retrained(name="").to_record().facts,
        "score": list(value + NOISE),
        "select": [value if select is None else select],
        "curve": {"steps": list(range(11)), "values": values, "errors": [0] * 11},
        "why_sampled": None,
        **more,
    }


def result(
    train=1.0,
    test=0.1,
    paper=0.1,
    fresh=1.0,
    random=0.0,
    reference=1.0,
    *,
    at_home=1.0,
    tuned=None,
    repair=None,
    blind=0.0,
    taught=None,
    features=None,
    **options,
):
    """Each value is a number, its job's facts, or a list with one of those for each seed."""
    plan, pairs = plan_of(**options), StoredPairs(Record({"checksum": ""}))
    made_up = {
        "Play at random": random,
        "the paper head": paper,
        "the fresh head": fresh,
        "the exact head": fresh,
        "the imitate head": taught,
        "a reference": reference,
        "fresh-in-training": at_home,
        "fine-tuned": tuned,
        "Repair": repair,
        "blind-replay": blind,
    }

    def outcome(job):
        fixed = {
            Examined: Examined(**features or {}),
            Trained: Trained(Curve(), Record()),
            StoredPairs: pairs,
        }
        if job.kind.returns in fixed:
            return fixed[job.kind.returns].to_record()
        given = next((each for words, each in made_up.items() if words in job.title), None)
        if job.title.startswith(f"Evaluate {plan.label}"):
            given = (
                train
                if job.arguments["evaluation"].value.task.source is plan.train.key.value
                else test
            )
        value = given[job.seed] if isinstance(given, list) else given
        if value is FAILS:
            return None
        name = getattr(job.arguments.get("search") or job.arguments.get("agent"), "name", "warp")
        facts = Repairs(Retrained(name=name, seed=job.seed), [], {}).to_record().facts
        found = value if isinstance(value, dict) else {} if value is None else returns(value)
        return Record(
            facts | found | {"name": name, "seed": job.seed, "own_shape": name != "imitate"}
        )

    with mock.patch.object(Plan, "pools_seeds", False):
        task = Task(measure(plan))
        while task.waiting:
            task.resume({job.identity: outcome(job) for job in task.waiting})
        return findings(Split(Run(plan, task.result(), []))).to_json()


def mean(data, key):
    return data["summary"][key]["mean"]


def warned(data, words):
    return any(words in warning for warning in data["warnings"])
