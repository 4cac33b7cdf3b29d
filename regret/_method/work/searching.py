"""The jobs that search for a head or a whole agent, and that play what was found."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from regret._agent import Agent, Decision
from regret._base.errors import RunError
from regret._base.progress import Progress
from regret._base.record import Record
from regret._method.work.outcomes import Played, Retrained, StoredPairs
from regret._method.work.setting import Setting, Unfrozen, excused
from regret._pairs import OBSERVATION_BYTES, collect_pairs
from regret._runs.job import JobKind
from regret._searches.examination import Examined, examine
from regret._searches.references import WholeAgent
from regret._searches.search import HeadSearch, Problem
from regret._searches.state import SearchState
from regret._values.blind import blind_returns
from regret._values.evaluator import Bounds, Evaluator

_NOTHING_KNOWN = SearchState()


def examine_shift(progress: Progress, setting: Setting, most: int) -> Examined:
    with setting.evaluator(agent := setting.agent()) as evaluator:
        tasks = setting.test.task, setting.training_task
        seen = examine(agent, evaluator.recognition, setting.heads.observation, *tasks, most)
    if setting.teacher is None:
        return seen
    if not (seen.paired or seen.in_step):
        raise RunError(
            "The teacher's environment does not stay in step with the encoder's: the same seeds "
            "and actions come to pay differently. Name the same task with --teacher-env."
        )
    return replace(seen, paired=True, in_step=False)


def collect(progress: Progress, setting: Setting, steps: int) -> StoredPairs:
    with setting.evaluator(agent := setting.agent()) as evaluator:
        tasks = setting.training_task, setting.test.task
        room = None if setting.teacher else OBSERVATION_BYTES  # Only repairs need the pictures.
        return StoredPairs.of(collect_pairs(agent, *tasks, steps, evaluator.recognition, room))


def retrain(
    progress: Progress,
    setting: Setting,
    search: HeadSearch,
    steps: int,
    limit: int,
    bounds: Bounds | None,
    state: SearchState = _NOTHING_KNOWN,
    examined: Examined | None = None,
    leader: Retrained | None = None,
    pairs: StoredPairs | None = None,
) -> Retrained:
    """Freeze ρ and look for the best head (equation 11), in one way."""
    agent, named = setting.agent(), Retrained(name=search.name, seed=setting.test.task.seed)

    def attempt() -> Retrained:
        with setting.evaluator(agent) as evaluator:
            before = evaluator.recognition.digests()
            problem = replace(
                _problem(setting, agent, evaluator, steps, state, examined),
                limit=limit,
                bounds=bounds or evaluator.bounds(),
                pairs=partial(pairs.unpacked, large=False) if pairs else None,
                leader=partial(setting.head, agent, leader) if leader else None,
            )
            if (found := search.run(problem, progress)) is None:
                return named
            tried = replace(named, curve=found.curve, agreement=found.agreement)
            if found.dropped:
                return tried
            scores = evaluator.scores(found.decision)
            _verify_frozen(before, evaluator.recognition.digests())
        return replace(
            tried,
            scores=scores,
            weights=Record({}, found.decision.state_dict()),
            size=sum(weight.numel() for weight in found.decision.parameters()),
            lineage=(*(leader.lineage if leader and found.on_leader else ()), search.name),
            own_shape=not setting.teacher and _shapes(found.decision) == _shapes(agent.decision),
            attainable=found.attainable,
        )

    return _unless_it_gives_up(attempt, named) if search.optional else attempt()


def train_whole_agent(
    progress: Progress,
    setting: Setting,
    agent: WholeAgent,
    steps: int,
    state: SearchState,
    examined: Examined | None,
) -> Retrained:
    """In the test environment: a reference (equation 9), or else a control."""
    start, named = setting.agent(), Retrained(name=agent.name, seed=setting.test.task.seed)

    def attempt() -> Retrained:
        with setting.evaluator(start) as evaluator:
            problem = _problem(setting, start, evaluator, steps, state, examined)
            whole, curve = agent.run(problem, progress)
        if whole is None:
            return replace(named, curve=curve)
        assert whole.decision is not None
        with Evaluator(setting.test, whole.recognition.freeze()) as evaluator:
            scores = evaluator.scores(whole.decision)
        return replace(named, scores=scores, curve=curve, weights=Record({}, whole.state_dict()))

    return attempt() if agent.blueprint else _unless_it_gives_up(attempt, named)


def play(
    progress: Progress, setting: Setting, policy: Retrained, whole: WholeAgent | None, purpose: str
) -> Played:
    if whole is None:
        agent = setting.policy(policy)
    else:
        agent = whole.blank(setting.agent(), setting.heads).to(setting.test.task.device).eval()
        agent.load_state_dict(policy.weights.tensors)
    assert agent.decision is not None
    with Evaluator(setting.test, agent.recognition.freeze()) as evaluator:
        return Played(evaluator.returns(agent.decision, purpose))


def replay_blind(progress: Progress, setting: Setting, head: Retrained) -> Played:
    test = setting.test
    return Played(blind_returns(setting.policy(head), test.task, test.seeds("select")))


# These names seed the jobs, so published numbers rest on them.
EXAMINE = JobKind("examine", examine_shift, Examined)
COLLECT = JobKind("pairs", collect, StoredPairs, bulky=True)
RETRAIN = JobKind("retrain", retrain, Retrained, plays=3)
REPEAT = JobKind("repeat", retrain, Retrained, plays=3)
WHOLE_AGENT = JobKind("rival", train_whole_agent, Retrained, plays=3)
PLAY = JobKind("pool", play, Played, plays=1)
BLIND = JobKind("blind-replay", replay_blind, Played, plays=0.25)


def _problem(
    setting: Setting,
    agent: Agent,
    evaluator: Evaluator,
    steps: int,
    state: SearchState,
    examined: Examined | None,
) -> Problem:
    return Problem(
        agent=agent,
        evaluator=evaluator,
        training=setting.training_task,
        heads=setting.heads,
        steps=steps,
        limit=steps,
        state=state,
        examined=examined or Examined(),
    )


def _unless_it_gives_up(attempt: Callable[[], Retrained], named: Retrained) -> Retrained:
    found = excused(attempt)
    return replace(named, error=found) if isinstance(found, str) else found


def _shapes(decision: Decision | None) -> list[tuple[int, ...]] | None:
    return None if decision is None else [tuple(w.shape) for w in decision.head.parameters()]


def _verify_frozen(before: dict[str, str], after: dict[str, str]) -> None:
    if changed := [name for name in before if after.get(name) != before[name]]:
        raise Unfrozen(
            f"The frozen encoder changed while its head was retrained ({', '.join(changed[:3])}), "
            "so the split would be wrong. Make it update its state only when `self.training`."
        )
