"""One seed's values, read from its finished jobs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regret._base.estimates import Returns
from regret._method.plan import Plan, SeedJobs
from regret._runs.schedule import Outcomes

Facts = dict[str, Any]


@dataclass(frozen=True)
class SeedValues:
    seed: int
    train: Facts
    test: Facts
    candidates: dict[str, Facts]
    """Each head on the frozen ρ, the original first."""
    winner: str
    paper_winner: str | None
    denoising: dict[str, float]

    @property
    def returns(self) -> dict[str, Returns | None]:
        """The returns on the scoring episodes behind each value."""
        heads = {"V_retrained": self.winner, "V_retrained_paper": self.paper_winner}
        facts = {"V_train": self.train, "V_test": self.test}
        facts |= {key: self.candidates[name] if name else {} for key, name in heads.items()}
        return {key: np.array(f["score"]) if "score" in f else None for key, f in facts.items()}

    @property
    def ceiling(self) -> Returns | None:
        """The most that any head could reach, where values are exact."""
        if "ceiling" not in self.test:
            return None
        # The search takes close outputs as equal, and a head may yet have told them apart.
        return np.array([max(*self.candidates[self.winner]["score"], self.test["ceiling"])])


def finished_seeds(plan: Plan, outcomes: Outcomes) -> list[SeedValues]:
    return [seed for jobs in plan.seeds if (seed := _seed_values(plan, jobs, outcomes))]


def _seed_values(plan: Plan, jobs: SeedJobs, outcomes: Outcomes) -> SeedValues | None:
    """None if a job that the split rests on has failed."""
    train, test = outcomes.of(jobs.train), outcomes.of(jobs.test)
    heads = {name: outcomes.of(job) for name, job in jobs.heads.items()}
    if train is None or test is None or None in heads.values():
        return None
    every = {"original": test, **heads}
    candidates = {name: r.facts for name, r in every.items() if r and "score" in r.facts}

    def best(*names: str) -> str:
        """Chosen on episodes that are not the reported ones. A tie goes to the earlier name."""
        present = [name for name in names if name in candidates]
        return max(present, key=lambda name: float(np.mean(candidates[name]["select"])))

    by_paper = best("original", "paper" if plan.continues else "fresh")
    tight = plan.options.protocol == "tight"
    return SeedValues(
        seed=jobs.seed,
        train=train.facts,
        test=test.facts,
        candidates=candidates,
        winner=best(*candidates) if tight else by_paper,
        paper_winner=None if plan.headless and tight else by_paper,
        denoising={
            k: r.facts["value"] for k, job in jobs.denoising.items() if (r := outcomes.of(job))
        },
    )
