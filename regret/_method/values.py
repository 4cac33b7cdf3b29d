"""One seed's values, read from its finished jobs."""

from dataclasses import dataclass

import numpy as np

from regret._base.estimates import Returns
from regret._method.outcomes import Assessed, Retrained
from regret._method.plan import Plan, SeedJobs
from regret._runs.schedule import Outcomes
from regret._values.judge import Scores


@dataclass(frozen=True)
class SeedValues:
    seed: int
    train: Assessed
    test: Assessed
    candidates: dict[str, Retrained]
    """Each head on the frozen ρ, the original first."""
    winner: str
    paper_winner: str | None
    denoising: dict[str, float]

    @property
    def returns(self) -> dict[str, Returns | None]:
        """The returns on the scoring episodes behind each value."""
        heads = {"V_retrained": self.winner, "V_retrained_paper": self.paper_winner}
        scores = {"V_train": self.train.scores, "V_test": self.test.scores}
        scores |= {k: self.candidates[name].scores if name else None for k, name in heads.items()}
        return {key: each.score if each else None for key, each in scores.items()}

    @property
    def ceiling(self) -> Returns | None:
        """The most that any head could reach, where values are exact."""
        if self.test.bounds is None:
            return None
        # The search takes close outputs as equal, and a head may yet have told them apart.
        return np.array(
            [max(*scores_of(self.candidates[self.winner]).score, self.test.bounds.ceiling)]
        )


def scores_of(head: Retrained) -> Scores:
    assert head.scores is not None
    return head.scores


def finished_seeds(plan: Plan, outcomes: Outcomes) -> list[SeedValues]:
    return [seed for jobs in plan.seeds if (seed := _seed_values(plan, jobs, outcomes))]


def _seed_values(plan: Plan, jobs: SeedJobs, outcomes: Outcomes) -> SeedValues | None:
    """None if a job that the split rests on has failed."""
    train, test = outcomes.of(jobs.train), outcomes.of(jobs.test)
    heads = {name: outcomes.of(job) for name, job in jobs.heads.items()}
    if train is None or test is None or None in heads.values():
        return None
    every = {"original": Retrained(test.scores), **heads}
    candidates = {name: head for name, head in every.items() if head and head.scores}

    def best(*names: str) -> str:
        """Chosen on episodes that are not the reported ones. A tie goes to the earlier name."""
        present = [name for name in names if name in candidates]
        return max(present, key=lambda name: float(np.mean(scores_of(candidates[name]).select)))

    by_paper = best("original", "paper" if plan.continues else "fresh")
    tight = plan.options.protocol == "tight"
    return SeedValues(
        seed=jobs.seed,
        train=train,
        test=test,
        candidates=candidates,
        winner=best(*candidates) if tight else by_paper,
        paper_winner=None if plan.headless and tight else by_paper,
        denoising={k: r.factor for k, job in jobs.denoising.items() if (r := outcomes.of(job))},
    )
