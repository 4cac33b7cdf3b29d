"""The jobs that search: for a head, for a whole agent, and for the best of several seeds.

Each is given what the earlier ones found, and returns at once if it is not needed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from regret._agent import Agent, Decision
from regret._agent.untrained import untrained_copy
from regret._base.errors import RunError, describe
from regret._base.progress import Progress, StaleCheckpoint
from regret._base.seeding import episode_seeds, seeded
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._learning.heads import HeadPlan
from regret._method.evidence import needs_evidence, passed_in_training
from regret._method.jobs import frozen
from regret._method.known import ORIGINAL, Earlier, Known
from regret._method.outcomes import Chosen, Pooled, Retrained, Trained
from regret._runs.job import JobKind
from regret._searches import rebuilt
from regret._searches.examination import Examined, examine
from regret._searches.rivals import FromNothing, Rival
from regret._searches.search import HeadSearch, Problem, Stage
from regret._searches.standing import Standing
from regret._values.judge import Arena, Judge


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What all the searches of one seed share."""

    subject: Subject
    trained: Trained | None = None
    arena: Arena
    home: Arena | None = None
    """The training environment, where that is another one."""
    heads: HeadPlan
    untrained: bool = False
    """Search on an untrained encoder of the same shape. The agent remains the teacher."""

    @property
    def home_task(self) -> Task | None:
        return self.home.task if self.home else None

    def agent(self) -> Agent:
        return frozen(self.subject, self.trained, self.arena.task.device)

    def judge(self, agent: Agent) -> Judge:
        if not self.untrained:
            return Judge(self.arena, agent.recognition)
        with seeded(self.arena.task.seed, "untrained"):
            return Judge(self.arena, untrained_copy(agent.recognition))

    def head(self, agent: Agent, found: Retrained) -> Decision:
        return rebuilt(agent, self.heads, found.lineage, found.head).to(self.arena.task.device)

    def problem(self, agent: Agent, judge: Judge, known: Known, steps: int, limit: int) -> Problem:
        def leader() -> Decision:
            assert known.leader is not None
            return self.head(agent, known.candidates[known.leader])

        return Problem(
            agent=agent,
            judge=judge,
            home=self.home_task,
            heads=self.heads,
            steps=steps,
            limit=limit,
            bounds=known.test.bounds if known.test else judge.bounds(),
            standing=known.standing,
            examined=known.examined or Examined(),
            leader=leader if known.leader else None,
        )


def look(progress: Progress, setting: Earlier, most: int) -> Examined:
    where = Setting(**setting)
    with where.judge(agent := where.agent()) as judge:
        tasks = where.arena.task, where.home_task
        return examine(agent, judge.recognition, where.heads.observation, *tasks, most)


def retrain(
    progress: Progress,
    setting: Earlier,
    earlier: Earlier,
    search: HeadSearch,
    stage: Stage,
    steps: int,
    limit: int,
) -> Retrained:
    """Freeze ρ and look for the best head (equation 11), in one way."""
    where, known = Setting(**setting), Known.of(earlier)
    needed = stage is Stage.ALWAYS or not (search.optional or known.leader)  # Or it has no head.
    if not (needed or search.wanted(known.standing, known.examined or Examined())):
        return Retrained()
    run = partial(_search, progress, where, known, search, steps, limit)
    return _or_excused(run) if search.optional else run()


def repeat(
    progress: Progress,
    setting: Earlier,
    earlier: Earlier,
    search: HeadSearch,
    steps: int,
    limit: int,
) -> Retrained:
    """The same search in the training environment, with no more steps than it took in the test."""
    where, known = Setting(**setting), Known.of(earlier)
    tried = known.heads[search.name]
    settled = any(passed_in_training(each, known) for each in known.repeats.values())
    if tried and (settled or not (tried.curve and needs_evidence(known))):
        return Retrained()
    limit = max(steps, min(limit, tried.steps if tried else 0))
    home = known.standing_at_home
    anew = Known(test=known.train and replace(known.train, scores=None), examined=known.examined)
    found = _or_excused(lambda: _search(progress, where, anew, search, steps, limit, home))
    return replace(found, head={})


def train_rival(
    progress: Progress, setting: Earlier, earlier: Earlier, rival: Rival, steps: int, control: bool
) -> Retrained:
    """A whole agent in the test environment: a reference (equation 9), or else a control."""
    where, known = Setting(**setting), Known.of(earlier)
    spare = control or not known.standing.trained  # Or V* is known by now.
    if spare and known.test and not needs_evidence(known):
        return Retrained()

    def search() -> Retrained:
        agent = where.agent()
        with where.judge(agent) as judge:
            found = rival.run(where.problem(agent, judge, known, steps, steps), progress)
        if found is None:
            return Retrained()
        whole, curve = found
        assert whole.decision is not None
        with Judge(where.arena, whole.recognition.freeze()) as judge:
            scores = judge.scores(whole.decision)
        weights = {} if control else whole.state_dict()
        return Retrained(seed=where.arena.task.seed, scores=scores, curve=curve, head=weights)

    return search() if isinstance(rival, FromNothing) else _or_excused(search)


def pool(
    progress: Progress,
    setting: Earlier,
    seeds: Mapping[int, Earlier],
    rivals: Mapping[str, tuple[Rival, Earlier]],
) -> Pooled:
    """For one agent, seeds are only more tries: choose one head and one reference among them."""
    where, known = Setting(**setting), {seed: Known.of(each) for seed, each in seeds.items()}
    if any(each.leader is None for each in known.values()):  # A dry run.
        return Pooled(Chosen(0, ORIGINAL, 0.0, ()), None)
    agent = where.agent()

    def head(seed: int, name: str) -> tuple[Agent, Arena, Retrained]:
        found = known[seed].candidates[name]
        return Agent(agent.recognition, where.head(agent, found)), where.arena, found

    def whole(seed: int, name: str) -> tuple[Agent, Arena, Retrained]:
        (rival, its_setting), found = rivals[name], known[seed].rivals[name]
        assert found is not None
        its = Setting(**its_setting)
        built = rival.blank(its.agent(), its.heads).to(its.arena.task.device)
        built.load_state_dict(found.head)
        return built.eval(), its.arena, found

    leaders = {seed: each.leader for seed, each in known.items()}
    best_rivals = {seed: each.best_rival for seed, each in known.items()}
    best_head = _choose(leaders, head)
    assert best_head is not None
    return Pooled(best_head, _choose(best_rivals, whole))


EXAMINE = JobKind("examine", look, Examined)
RETRAIN = JobKind("retrain", retrain, Retrained)
REPEAT = JobKind("repeat", repeat, Retrained)
RIVAL = JobKind("rival", train_rival, Retrained)
POOL = JobKind("pool", pool, Pooled)


def _search(
    progress: Progress,
    where: Setting,
    known: Known,
    search: HeadSearch,
    steps: int,
    limit: int,
    standing: Standing | None = None,
) -> Retrained:
    agent = where.agent()
    with where.judge(agent) as judge:
        before = judge.recognition.digests()
        problem = where.problem(agent, judge, known, steps, limit)
        problem = replace(problem, standing=standing or problem.standing)
        if (found := search.run(problem, progress)) is None:
            return Retrained()
        if found.dropped:
            return Retrained(curve=found.curve)
        scores = judge.scores(found.decision)
        _verify_frozen(before, judge.recognition.digests())
    base = known.candidates[known.leader].lineage if found.on_leader and known.leader else ()
    return Retrained(
        seed=where.arena.task.seed,
        scores=scores,
        curve=found.curve,
        attainable=found.attainable,
        head=found.decision.state_dict(),
        lineage=(*base, search.name),
        size=size_of(found.decision),
    )


def size_of(head: Decision | None) -> int:
    return sum(weight.numel() for weight in head.parameters()) if head else 0


def _or_excused(search: Callable[[], Retrained]) -> Retrained:
    """Some searches give the user's networks inputs that they were never meant for.

    That must not cost the heads that other searches found. The result warns of it.
    """
    try:
        return search()
    except (StaleCheckpoint, MemoryError, OSError, _Unfrozen):
        raise
    except Exception as error:
        return Retrained(error=describe(error))


def _choose(
    names: Mapping[int, str | None], build: Callable[[int, str], tuple[Agent, Arena, Retrained]]
) -> Chosen | None:
    """The best on one new set of episodes, scored on every seed's scoring episodes."""
    best: Chosen | None = None
    for seed, name in names.items():
        if name is None or (name == ORIGINAL and best and best.name == ORIGINAL):
            continue
        agent, arena, _ = build(seed, name)
        assert agent.decision is not None
        with Judge(arena, agent.recognition.freeze()) as judge:
            selected = float(judge.returns(agent.decision, "pool").mean())
        if best is None or selected > best.selected:
            best = Chosen(seed, name, selected, ())
    if best is None:
        return None
    agent, arena, found = build(best.seed, best.name)
    assert agent.decision is not None
    with Judge(arena, agent.recognition.freeze()) as judge:
        returns = [
            found.returns
            if seed == best.seed
            else judge.play(agent.decision, episode_seeds(seed, arena.episodes))
            for seed in names
        ]
    return replace(best, returns=tuple(returns))


class _Unfrozen(RunError):
    pass


def _verify_frozen(before: dict[str, str], after: dict[str, str]) -> None:
    if changed := [name for name in before if after.get(name) != before[name]]:
        raise _Unfrozen(
            f"The frozen encoder changed while its head was retrained ({', '.join(changed[:3])}), "
            "so the split would be wrong. Make it update its state only when `self.training`."
        )
