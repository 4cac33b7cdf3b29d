from regret._base.record import Record
from regret._runs.display import Display
from regret._runs.folder import Folder
from regret._runs.job import Job, JobKind
from regret._runs.pools import SerialPool
from regret._runs.schedule import Schedule


def number(progress, value):
    sum(range(200_000))  # Work that the CPU clock can see.
    return Record({"value": value})


def total(progress, some, named):
    return Record({"value": [part and part.facts["value"] for part in (*some, *named.values())]})


def test_a_job_gets_the_outcomes_of_a_tuple_or_a_dict_of_jobs():
    one, two, three = (Job(JobKind("n", number, Record), {"value": n}, 0, "N") for n in (1, 2, 3))
    needs = {"some": (one, None, two), "named": {"last": three, "first": one}}
    job = Job(JobKind("total", total, Record), needs, 0, "Total")
    outcomes = Schedule([job], Folder(None)).run(SerialPool, Display(False))
    assert outcomes.of(job).facts["value"] == [1, None, 2, 3, 1]
    assert [entry["job"] for entry in outcomes.log] == [*["N, seed 0"] * 3, "Total, seed 0"]
    assert all(entry["cpu_seconds"] > 0 for entry in outcomes.log[:3])


def test_a_chain_in_which_each_job_needs_all_the_earlier_ones_runs_in_order():
    def count(progress, earlier):
        return Record({"value": len([outcome.facts for outcome in earlier])})

    chain = []
    for _ in range(40):
        chain.append(Job(JobKind("count", count, Record), {"earlier": tuple(chain)}, 0, "Count"))
    outcomes = Schedule(chain[-1:], Folder(None)).run(SerialPool, Display(False))
    assert [outcomes.of(job).facts["value"] for job in chain] == [*range(40)]
