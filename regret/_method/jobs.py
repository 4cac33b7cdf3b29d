"""The job behind each step of the method, with all that decides its outcome and so its key."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from regret._base.record import Record
from regret._learning.blueprint import Subject
from regret._method.planning.plan import Plan
from regret._method.planning.probed import ProbedEnv
from regret._method.results import Chosen, SeedResults, best_of
from regret._method.work import evaluating, repairing, searching
from regret._method.work.outcomes import (
    ORIGINAL,
    Assessed,
    Denoised,
    Played,
    Repairs,
    Retrained,
    StoredPairs,
    Trained,
)
from regret._method.work.setting import Setting
from regret._runs.job import AnyJob, Job, JobKind, Keyed, Outcome
from regret._searches.examination import Examined
from regret._searches.references import WholeAgent
from regret._searches.search import TRIAL, HeadSearch, Stage
from regret._searches.state import SearchState
from regret._spaces.images import is_large

_USUAL_LENGTH = 200
_FEWEST_PAIRS, _FEWEST_PICTURES = 2000, 8000
_SUPERVISED = 8  # Work that borrows from the agent seldom needs more than this part of a budget.


def train(plan: Plan, seed: int) -> Job[Trained]:
    assert plan.blueprint is not None
    return _training(plan, seed, f"Train {plan.label}", plan.blueprint, plan.train)


def evaluations(
    plan: Plan, seed: int, trained: Trained | None, first: SeedResults | None
) -> list[AnyJob]:
    assessed, denoised = assess(plan, seed, trained, first), denoise(plan, seed, trained)
    return [*assessed, *play_at_random(plan, seed), *denoised.values()]


def assess(
    plan: Plan, seed: int, trained: Trained | None, first: SeedResults | None
) -> list[Job[Assessed]]:
    """In training, in the test, and any teacher. With no test environment, the two are one job."""
    # A later seed that tries no search has nothing to select.
    kind = evaluating.SCORE if first and first.is_slow else evaluating.ASSESS
    own = replace(kind, plays=0) if plan.headless else kind
    title, who = f"Evaluate {plan.label}", {"subject": plan.subject, "trained": trained}
    found = [_in(env, plan, seed, own, title, who) for env in (plan.train, plan.test)]
    if teacher := plan.teacher:
        who = {"subject": teacher.subject, "trained": None}
        found.append(_in(teacher.env, plan, seed, kind, "Evaluate the teacher", who))
    return found


def play_at_random(plan: Plan, seed: int) -> list[Job[Played]]:
    """Random play does not look, so what a shift shows it cannot matter."""
    envs = plan.bare_train, plan.bare_train if plan.only_shows_otherwise else plan.bare_test
    return [_in(env, plan, seed, evaluating.RANDOM, "Play at random", {}) for env in envs]


def denoise(plan: Plan, seed: int, trained: Trained | None) -> dict[str, Job[Denoised]]:
    """The denoising factors of environments that can redraw their noise."""

    def job(env: ProbedEnv, noise: ProbedEnv | None) -> Job[Denoised]:
        other = noise and _evaluation(plan, noise, seed)
        title = f"Measure the denoising of {plan.label}"
        # Each step encodes 17 pictures, and a taught encoder may be a large one.
        episodes = 1 if plan.teacher and is_large(plan.heads.observation) else 10
        who = {"subject": plan.subject, "trained": trained}
        arguments = {**who, "other": other, "episodes": episodes}
        return _in(env, plan, seed, evaluating.DENOISE, title, arguments)

    factors = {"DF": job(plan.train, None)} if plan.train.redraws_noise else {}
    if plan.test is not plan.train and plan.test.redraws_noise:
        factors["DF_ood"] = job(plan.train, plan.test) if factors else job(plan.test, None)
    return factors


def examine(seed: SeedResults) -> Job[Examined]:
    most = seed.plan.head_steps // (32 if seed.plan.teacher else 1)  # Planning has paired those.
    title, steps = f"Examine {_whose(seed)}", min(most, _FEWEST_PAIRS)
    return _job(seed, searching.EXAMINE, title, steps, supervised=True, most=most)


def collect_pairs(seed: SeedResults) -> Job[StoredPairs]:
    """Enough for a few whole episodes, and for a regression on this many features."""
    plan, seen = seed.plan, seed.examined or Examined()
    fewest = _FEWEST_PICTURES if seen.pictures else _FEWEST_PAIRS
    wanted = max(round(4 * seen.episode_length), 8 * plan.heads.width, fewest)
    steps = min(wanted, plan.head_steps // _SUPERVISED)
    return _job(
        seed,
        searching.COLLECT,
        f"Collect pairs for {_whose(seed)}",
        steps,
        supervised=True,
        steps=steps,
    )


def search_head(seed: SeedResults, search: HeadSearch) -> Job[Retrained]:
    plan, stage = seed.plan, search.stage(seed.plan.case)
    learns = not (stage and stage.is_supervised)
    return _job(
        seed,
        searching.RETRAIN,
        f"Train the {search.name} head of {_whose(seed)}",
        _likely(seed, plan.head_steps) if learns else plan.head_steps // _SUPERVISED,
        supervised=not learns,
        search=search,
        steps=plan.head_steps,
        limit=plan.head_limit,
        state=seed.state,
        examined=seed.examined,
        bounds=None if seed.untrained else seed.test.bounds,
        leader=None if stage is Stage.BORROWING else best_of(seed.candidates),
        pairs=None if learns else seed.pairs,
    )


def unconditional_searches(seed: SeedResults) -> list[Job[Retrained]]:
    """They read no other result, and so are the same jobs under either protocol."""
    plan = seed.plan
    return [
        _job(
            seed,
            searching.RETRAIN,
            f"Train the {search.name} head of {_whose(seed)}",
            plan.head_steps,
            setting=_setting(seed, train=None),
            search=search,
            steps=plan.head_steps,
            limit=plan.head_steps,
            bounds=None if seed.untrained else seed.test.bounds,
        )
        for search in seed.searches(Stage.ALWAYS)
        if not seed.is_slow
    ]


def expected(first: SeedResults, others: Sequence[int]) -> Iterator[AnyJob]:
    """The long jobs that these seeds will need whatever is found, and a repair that takes long."""
    plan = first.plan
    if first.is_slow and first.wants_repair:
        yield repair(first)
    if first.wants_probes:
        yield explain(first)
    for number in others:
        yield from evaluations(plan, number, None, first)
    may_be_spared = math.isfinite(plan.bounds.ceiling) or first.is_slow or plan.options.drop_only
    for seed in (first, *(replace(first, seed=n, runs_every_search=False) for n in others)):
        yield from unconditional_searches(seed)
        if plan.optimum is None and not plan.tight:
            yield _papers_reference(seed)
        elif plan.optimum is None and not (may_be_spared or plan.teacher):
            yield train_whole_agent(seed, plan.whole_agents[-1])


def search_in_training(seed: SeedResults, search: HeadSearch) -> Job[Retrained]:
    """With no more steps than the search took in the test."""
    plan = seed.plan
    return _job(
        seed,
        searching.REPEAT,
        f"Run the {search.name}-in-training control of {plan.label}",
        plan.head_steps,
        setting=_setting(seed, test=_evaluation(plan, plan.train, seed.seed)),
        search=search,
        steps=plan.head_steps,
        limit=max(plan.head_steps, min(plan.head_limit, seed.heads[search.name].steps)),
        state=seed.state_in_training,
        examined=seed.examined,
        bounds=seed.train.bounds,
    )


def repair(seed: SeedResults) -> Job[Repairs]:
    plan = seed.plan
    return _job(
        seed,
        repairing.REPAIR,
        f"Repair the encoder of {plan.label}",
        plan.head_steps // _SUPERVISED,
        supervised=True,
        pairs=seed.pairs,
        goal=seed.state.restored,
        unrepaired=seed.candidates[ORIGINAL].selected,
        layout=plan.test.probe.layout,
        steps=plan.head_steps,
    )


def explain(seed: SeedResults) -> Job[Record]:
    title = f"Probe the layers of {seed.plan.label}"
    return _job(seed, repairing.EXPLAIN, title, _FEWEST_PAIRS, supervised=True, pairs=seed.pairs)


def train_whole_agent(
    seed: SeedResults, agent: WholeAgent, *, as_control: bool = False
) -> Job[Retrained]:
    """One that is trained from nothing is the same job for every agent in this environment."""
    plan, steps = seed.plan, seed.plan.preset.steps
    title = f"Make the {agent.name} reference of {plan.label}"
    if as_control:
        title = f"Run the {agent.name} control of {plan.label}"
    elif agent.blueprint:
        title = "Train a reference"
    if as_control or not (agent.blueprint or plan.options.steps):
        steps = min(steps, plan.head_limit)  # As evidence it counts only within a head's budget.
    return _job(
        seed,
        searching.WHOLE_AGENT,
        title,
        _likely(seed, steps),
        setting=_setting_of(seed, agent),
        agent=agent,
        steps=steps,
        state=SearchState(worst=seed.state.worst, slow=seed.is_slow),
        examined=None if agent.blueprint else seed.examined,
    )


async def papers_reference(seed: SeedResults) -> Retrained:
    """An agent that is trained from nothing, and scored just as training left it."""
    plan, agent = seed.plan, seed.plan.whole_agents[-1]
    assert agent.blueprint is not None
    trained = await _papers_reference(seed)
    who = {"subject": Keyed.of(Subject(agent.blueprint)), "trained": trained}
    job = _in(plan.bare_test, plan, seed.seed, evaluating.ASSESS, "Evaluate a reference", who)
    scores = (await job).scores
    return Retrained(name=agent.name, seed=seed.seed, scores=scores, curve=trained.curve)


def play(seed: SeedResults, policy: Retrained, purpose: str) -> Job[Played]:
    """Another seed's find, on this seed's episodes."""
    whole = next((each for each in seed.plan.whole_agents if each.name == policy.name), None)
    verb = "Score" if purpose == "score" else "Compare"
    return _job(
        seed,
        searching.PLAY,
        f"{verb} the {policy.name} try of {seed.plan.label}",
        setting=_setting_of(seed, whole),
        policy=policy,
        whole=whole,
        purpose=purpose,
    )


def replay_blind(seed: SeedResults, head: Chosen) -> Job[Played]:
    title = f"Run the blind-replay control of {seed.plan.label}"
    return _job(seed, searching.BLIND, title, head=head.found)


def _papers_reference(seed: SeedResults) -> Job[Trained]:
    plan, blueprint = seed.plan, Keyed.of(seed.plan.whole_agents[-1].blueprint)
    return _training(plan, seed.seed, "Train a reference", blueprint, plan.bare_test)


def _training(plan: Plan, seed: int, title: str, blueprint: Keyed, env: ProbedEnv) -> Job[Trained]:
    arguments = {"blueprint": blueprint, "steps": plan.preset.steps}
    return _in(env, plan, seed, evaluating.TRAIN, title, arguments, plan.preset.steps)


def _likely(seed: SeedResults, steps: int) -> int:
    return steps // TRIAL if seed.is_slow else steps


def _whose(seed: SeedResults) -> str:
    return f"an untrained {seed.plan.label}" if seed.untrained else seed.plan.label


def _setting(seed: SeedResults, **changes: object) -> Keyed:
    plan, teacher = seed.plan, seed.plan.teacher
    clean = teacher.env if teacher else plan.train if plan.options.has_test else None
    parts = {
        "subject": plan.subject,
        "trained": seed.trained,
        "test": _evaluation(plan, plan.test, seed.seed),
        "train": clean and _evaluation(plan, clean, seed.seed),
        "teacher": teacher and teacher.subject,
        "heads": plan.keyed_heads,
        "untrained": seed.untrained,
    }
    return Keyed.made(Setting, **parts | changes)


def _setting_of(seed: SeedResults, agent: WholeAgent | None) -> Keyed:
    if agent is None or agent.blueprint is None:
        return _setting(seed)
    plan = seed.plan
    return Keyed.made(
        Setting,
        subject=Keyed.of(Subject(agent.blueprint)),
        test=_evaluation(plan, plan.bare_test, seed.seed),
        heads=Keyed.of(replace(plan.heads, width=0, observation=())),
    )


def _evaluation(plan: Plan, env: ProbedEnv, seed: int) -> Keyed:
    return env.evaluation(seed, plan.preset.episodes, greedy=plan.greedy, device=plan.device)


def _in(
    env: ProbedEnv,
    plan: Plan,
    seed: int,
    kind: JobKind[Outcome],
    title: str,
    arguments: Mapping[str, object],
    budget: int = 0,
) -> Job[Outcome]:
    arguments = {**arguments, "evaluation": _evaluation(plan, env, seed)}
    episodes = 0 if env.model else round(kind.plays * plan.preset.episodes)
    title, length = f"{title} in {env.source.label}", env.probe.step_limit or _USUAL_LENGTH
    return Job(kind, arguments, seed, title, budget, episodes, length)


def _job(
    seed: SeedResults,
    kind: JobKind[Outcome],
    title: str,
    budget: int = 0,
    /,
    *,
    supervised: bool = False,
    **arguments: object,
) -> Job[Outcome]:
    plan, env = seed.plan, seed.plan.test
    arguments = {"setting": arguments.get("setting") or _setting(seed), **arguments}
    episodes = 0 if env.model else round(kind.plays * plan.preset.episodes)
    title = f"{title} in {env.source.label}"
    length = seed.examined.episode_length if seed.examined else _USUAL_LENGTH
    return Job(kind, arguments, seed.seed, title, budget, episodes, length, supervised)
