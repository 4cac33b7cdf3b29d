"""One policy from the tries of several seeds, chosen on episodes that are not the reported ones."""

from collections.abc import Sequence

from regret._base.estimates import Returns, standard_error
from regret._method import jobs
from regret._method.results import Chosen, Finds, SeedResults, best_of
from regret._method.work.outcomes import ORIGINAL, TEACHER, Retrained
from regret._runs.awaiting import together


async def best_head(seeds: Sequence[SeedResults]) -> Chosen:
    chosen = await _choose(seeds, [_leader(seed, seed.candidates) for seed in seeds])
    assert chosen is not None  # `search` leaves the first seed with a head.
    return chosen


async def best_own_shape(seeds: Sequence[SeedResults], head: Chosen) -> Chosen | None:
    """None for an encoder that came with no head."""
    if head.found.own_shape:
        return head
    return await _choose(seeds, [_leader(seed, seed.own_shaped) for seed in seeds])


async def best_other_encoder(seeds: Sequence[SeedResults]) -> Chosen | None:
    """A repair, the fine-tuned agent, a new one or the teacher. None if none was needed."""
    return await _choose(seeds, [best_of(seed.other_encoders) for seed in seeds])


def _leader(seed: SeedResults, heads: Finds) -> Retrained | None:
    """The best of many heads that are no better than the original would still lead it by luck."""
    best, original = best_of(heads), heads.get(ORIGINAL)
    if not (seed.plan.tight and best and best.scores and original and original.scores):
        return best
    shared = min(len(best.scores.select), len(original.scores.select))
    noise = standard_error(best.scores.select[:shared] - original.scores.select[:shared])
    return best if best.selected - original.selected > noise else original


async def _choose(seeds: Sequence[SeedResults], bests: Sequence[Retrained | None]) -> Chosen | None:
    # The first seed has weighed the original against its own finds already.
    later = [each for each in bests[1:] if each and each.name not in (ORIGINAL, TEACHER)]
    distinct = {(each.name, each.seed): each for each in (bests[0], *later) if each}
    if not (contenders := list(distinct.values())):
        return None
    values = [contenders[0].selected]
    if len(contenders) > 1:
        played = await together(jobs.play(seeds[0], each, "pool") for each in contenders)
        values = [float(each.score.mean()) for each in played]
    best = contenders[values.index(max(values))]
    return Chosen(best, max(values), await together(_scored(seed, best) for seed in seeds))


async def _scored(seed: SeedResults, policy: Retrained) -> Returns:
    """On this seed's scoring episodes."""
    if policy.name in (ORIGINAL, TEACHER):
        return (seed.candidates | dict(seed.whole_agents))[policy.name].returns
    if policy.seed == seed.seed:
        return policy.returns
    return (await jobs.play(seed, policy, "score")).score
