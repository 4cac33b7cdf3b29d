"""The method, from top to bottom. Equation numbers are the paper's.

Each `await` of a job runs it in a worker, or takes its outcome from the run folder.
`analysis/` then turns what was measured into regrets, the drop and a verdict.
"""

from dataclasses import replace

from regret._method import jobs
from regret._method.choosing import best_head, best_other_encoder, best_own_shape
from regret._method.controls import CONTROLS, needs_evidence
from regret._method.planning.plan import Plan
from regret._method.results import Measured, SeedResults
from regret._runs.awaiting import meanwhile, together, unless_failed
from regret._searches.retraining import Fresh
from regret._searches.search import Stage


async def measure(plan: Plan) -> list[Measured]:
    """One measurement for each encoder. One that a failed job cuts short is left out."""
    measuring = (measure_encoder(plan.member(seeds[0]), seeds) for seeds in plan.groups)
    return [each for each in await together(map(unless_failed, measuring)) if each]


async def measure_encoder(plan: Plan, seeds: list[int]) -> Measured | None:
    """Seeds that share an encoder are only more tries at its one true split."""
    first, others = await unless_failed(evaluate(plan, seeds[0])), seeds[1:]
    if first is None:
        return await measure_encoder(plan, others) if others else None
    if plan.case.tight_and_sampled:
        first = replace(first, examined=await jobs.examine(first))

    # Idle workers get a head start on jobs that are awaited further on.
    first = await meanwhile(collect_pairs(first), jobs.expected(first, others))
    first = await meanwhile(search(first), jobs.expected(first, others))
    tries = await together(unless_failed(try_again(first, seed)) for seed in others)
    later = [seed for seed in tries if seed]
    first = await search_heads(Stage.SHRINKING, first, *later)

    tried = [first, *later]
    head = await best_head(tried)  # V_retrained, of equation 11.
    controlled = await run_controls(first.with_best_of(*later))
    own_shape = await best_own_shape(tried, head)
    other_encoder = await best_other_encoder([controlled, *later])  # V_repaired.

    # The numbers stand without these three.
    blind = untrained = explained = None
    if head.is_new and plan.tight:
        blind = await unless_failed(jobs.replay_blind(first, head))
    if plan.tries_untrained:
        untrained = await unless_failed(search_untrained(first))
    if first.wants_probes:
        explained = await unless_failed(jobs.explain(first))
    return Measured(
        seeds=[replace(first, pairs=None), *later],  # Pairs are too large to hold on to.
        pooled=replace(controlled, pairs=None),
        head=head,
        own_shape=own_shape,
        other_encoder=other_encoder,
        blind=blind,
        untrained=untrained,
        explained=explained,
    )


async def evaluate(plan: Plan, seed: int, first: SeedResults | None = None) -> SeedResults:
    """V_train, V_test and random play in both (equation 1), after training the agent if need be."""
    trained = await jobs.train(plan, seed) if plan.blueprint else None
    every = jobs.evaluations(plan, seed, trained, first)
    await together(map(unless_failed, every))  # Side by side; below, their outcomes are at hand.
    train, test, *teacher = await together(jobs.assess(plan, seed, trained, first))
    random_train, random_test = await together(jobs.play_at_random(plan, seed))
    denoised = jobs.denoise(plan, seed, trained)
    factors = {name: await unless_failed(job) for name, job in denoised.items()}
    found = SeedResults(plan, seed, trained, train, test, random_train, random_test, factors)
    return found.with_teacher(*teacher) if teacher else found


async def collect_pairs(seed: SeedResults) -> SeedResults:
    """Where the shift changes only what is shown, the agent can teach from the clean side."""
    if not seed.has_teacher or seed.state.head_restores:
        return seed
    return replace(seed, pairs=await jobs.collect_pairs(seed))


async def search(seed: SeedResults) -> SeedResults:
    """Look for the best head and for V*, from the cheapest way to the dearest."""
    seed = await search_heads(Stage.BORROWING, seed)
    if seed.wants_repair:
        seed = replace(seed, repairs=await jobs.repair(seed))
    seed = await search_unconditionally(seed)
    seed = await train_references(seed)
    seed = await search_heads(Stage.LEARNING, seed)
    if not seed.candidates:  # The encoder came with no head, and the named searches found none.
        seed = seed.with_head(await jobs.search_head(seed, Fresh()))
    return seed


async def try_again(first: SeedResults, number: int) -> SeedResults:
    """More episodes, and another try at what chance decides: RL from the head, or from nothing."""
    seed = await evaluate(first.plan, number, first)
    seed = replace(seed, examined=first.examined, runs_every_search=False)
    if first.is_slow:
        return seed
    seed = await train_references(await search_unconditionally(seed), first)
    return await search_heads(Stage.LEARNING, seed, first)


async def search_heads(stage: Stage, seed: SeedResults, *others: SeedResults) -> SeedResults:
    """Equation 11, in each way that is still wanted after what all these seeds have found."""
    for each in seed.searches(stage):
        so_far = seed.with_best_of(*others)
        if so_far.wants(each):
            seed = seed.with_head(await jobs.search_head(so_far, each))
    return seed


async def search_unconditionally(seed: SeedResults) -> SeedResults:
    """The paper's own retraining runs whatever else is found, since its estimate is reported."""
    for found in await together(jobs.unconditional_searches(seed)):
        seed = seed.with_head(found)
    return seed


async def train_references(seed: SeedResults, *others: SeedResults) -> SeedResults:
    """Equation 9: where V* is unknown, train whole agents in the test environment."""
    if not seed.plan.tight and seed.plan.optimum is None:
        return seed.with_whole_agent(await jobs.papers_reference(seed))
    for agent in seed.references():
        if seed.with_best_of(*others).wants_reference:
            seed = seed.with_whole_agent(await jobs.train_whole_agent(seed, agent))
    return seed


async def run_controls(pooled: SeedResults) -> SeedResults:
    """A head that was not found proves nothing, so the encoder is blamed only on evidence."""
    for control in CONTROLS if pooled.plan.runs_controls else ():
        if needs_evidence(pooled):
            pooled = await unless_failed(control.run(pooled)) or pooled
    return pooled


async def search_untrained(seed: SeedResults) -> SeedResults:
    """The same head searches on an untrained encoder of the same shape, with the same teacher."""
    seed = replace(seed, untrained=True, heads={}, pairs=None)
    if seed.examined:
        seed = replace(seed, examined=await jobs.examine(seed))
    seed = await search_heads(Stage.BORROWING, await collect_pairs(seed))
    seed = await search_heads(Stage.LEARNING, await search_unconditionally(seed))
    return replace(seed, pairs=None)
