"""The values of each seed, and of each group of seeds that share an encoder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regret._base.estimates import Returns
from regret._method.chains import GroupJobs, SeedJobs
from regret._method.known import ORIGINAL, Earlier, Known, best_of
from regret._method.outcomes import Assessed, Chosen, Retrained
from regret._method.plan import Plan
from regret._runs.job import outcomes_in
from regret._runs.schedule import Outcomes


@dataclass(frozen=True)
class SeedValues:
    seed: int
    train: Assessed
    test: Assessed
    known: Known
    winner: str
    head: Retrained
    """The winner's, which another seed of the group may have found."""
    retrained: Returns
    """Its returns on this seed's scoring episodes."""
    paper_head: Retrained | None
    denoising: dict[str, float]

    @property
    def returns(self) -> dict[str, Returns | None]:
        """The returns on the scoring episodes behind each value."""
        return {
            "V_train": self.train.scores.score if self.train.scores else None,
            "V_test": self.test.scores.score if self.test.scores else None,
            "V_retrained": self.retrained,
            "V_retrained_paper": self.paper_head.returns if self.paper_head else None,
        }

    @property
    def ceiling(self) -> Returns | None:
        """The most that any head could reach, where values are exact."""
        if self.test.bounds is None:
            return None
        # The search takes close outputs as equal, and a head may yet have told them apart.
        return np.array([max(*self.retrained, self.test.bounds.ceiling)])


@dataclass(frozen=True)
class Group:
    seeds: list[SeedValues]
    head: Chosen
    rival: Chosen | None
    """The best whole agent, where V* is unknown."""
    known: Known
    """With the controls."""


def finished_groups(plan: Plan, outcomes: Outcomes) -> list[Group]:
    return [group for jobs in plan.groups for group in _groups(plan, jobs, outcomes)]


def _groups(plan: Plan, jobs: GroupJobs, outcomes: Outcomes) -> Iterator[Group]:
    """One, unless a failure kept its seeds from being compared."""
    seeds = [seed for each in jobs.seeds if (seed := _seed_values(plan, each, outcomes))]
    known = _known(plan.chains.earlier_in(jobs), outcomes)
    if (pooled := known.pooled) is not None:
        name, finder = pooled.head.name, next(s for s in seeds if s.seed == pooled.head.seed)
        best = finder.known.candidates[name]
        seeds = [
            replace(seed, winner=name, head=best, retrained=returns)
            for seed, returns in zip(seeds, pooled.head.returns, strict=True)
        ]
        yield Group(seeds, pooled.head, pooled.rival, known)
        return
    for seed in seeds:
        rival = seed.known.best_rival
        yield Group(
            [seed],
            _chosen(seed, seed.winner, seed.head),
            _chosen(seed, rival, found) if rival and (found := seed.known.rivals[rival]) else None,
            known if len(jobs.seeds) == 1 else seed.known,
        )


def _chosen(seed: SeedValues, name: str, found: Retrained) -> Chosen:
    return Chosen(seed.seed, name, found.selected, (found.returns,))


def _known(earlier: Earlier, outcomes: Outcomes) -> Known:
    return Known.of(outcomes_in(earlier, outcomes.record_of))


def _seed_values(plan: Plan, jobs: SeedJobs, outcomes: Outcomes) -> SeedValues | None:
    """None if a job that the split rests on has failed."""
    known = _known(plan.chains.earlier(jobs), outcomes)
    if known.train is None or known.test is None or None in known.heads.values():
        return None
    heads, stand_in = known.candidates, "paper" if plan.continues else "fresh"
    by_paper = best_of({name: heads.get(name) for name in (ORIGINAL, stand_in)})
    if (winner := known.leader) is None:
        return None
    has_paper = by_paper and stand_in in heads and not (plan.headless and plan.tight)
    return SeedValues(
        seed=jobs.seed,
        train=known.train,
        test=known.test,
        known=known,
        winner=winner,
        head=heads[winner],
        retrained=heads[winner].returns,
        paper_head=heads[by_paper] if by_paper and has_paper else None,
        denoising={k: r.factor for k, job in jobs.denoising.items() if (r := outcomes.of(job))},
    )
