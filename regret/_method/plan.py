"""From options to the jobs of every seed."""

from collections.abc import Mapping

from regret._base.seeding import seeded
from regret._method.chains import Chains
from regret._method.measurement import Measurement
from regret._method.options import Options
from regret._method.probed import EnvCache
from regret._method.subjects import StudiedAgent, studied_agents
from regret._runs.job import AnyJob
from regret._runs.stalls import naming_stalls


class Plan(Measurement):
    """A measurement and its jobs."""

    def __init__(self, options: Options, entry: StudiedAgent, places: EnvCache) -> None:
        super().__init__(options, entry, places)
        self.members: dict[int, Plan] = {}
        """By seed, where each has a checkpoint of its own."""
        self.checkpoints: dict[int, str] = {}
        self.chains, seeds = Chains(self), options.run_seeds
        together = [seeds] if self.pools_seeds else [[seed] for seed in seeds]
        self.groups = [self.chains.group(each) for each in together]
        self.seeds = [seed for group in self.groups for seed in group.seeds]

    @property
    def pools_seeds(self) -> bool:
        return super().pools_seeds and not self.members

    def member(self, seed: int) -> "Plan":
        """The plan that knows this seed's agent."""
        return self.members.get(seed, self)

    def jobs(self) -> list[AnyJob]:
        return [job for jobs in (*self.seeds, *self.groups) for job in jobs]

    def shares_reference(self, other: "Plan") -> bool:
        return self.seeds[0].scale is not None and self.seeds[0].scale == other.seeds[0].scale


def plans(given: Mapping[str, object], places: EnvCache) -> list[Plan]:
    """One plan, or one for each cut or isolated encoder."""
    options = Options.of(given)
    with seeded(0, "plan"), naming_stalls():
        return [Plan(entry.options, entry, places) for entry in studied_agents(options, places)]
