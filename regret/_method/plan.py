"""From options to the jobs of every seed."""

from collections.abc import Mapping
from functools import cached_property

from regret._base.seeding import seeded
from regret._method.measurement import NO_CONTROLS, UNTRAINED, Measurement
from regret._method.options import Options
from regret._method.probed import EnvCache
from regret._method.subjects import StudiedAgent, plain_blueprint, studied_agents
from regret._runs.job import Keyed
from regret._runs.stalls import naming_stalls
from regret._searches.references import FineTuned, FromNothing, WholeAgent


class Plan(Measurement):
    """A measurement and its jobs."""

    def __init__(self, options: Options, entry: StudiedAgent, places: EnvCache) -> None:
        super().__init__(options, entry, places)
        self.members: dict[int, Plan] = {}
        """By seed, where each has a checkpoint of its own."""
        self.checkpoints: dict[int, str] = {}

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def groups(self) -> list[list[int]]:
        """The seeds that share an encoder."""
        seeds = self.options.run_seeds
        return [seeds] if self.pools_seeds and not self.members else [[seed] for seed in seeds]

    @property
    def runs_controls(self) -> bool:
        return self.tight and NO_CONTROLS not in self.options.control

    @property
    def tries_untrained(self) -> bool:
        return UNTRAINED in self.options.control

    @cached_property
    def whole_agents(self) -> list[WholeAgent]:
        """Those that can be trained in the test environment. The last starts from nothing."""
        from_nothing = FromNothing(plain_blueprint(self.options, self.bare_test.probe))
        return [FineTuned(), from_nothing] if self.tunable else [from_nothing]

    @cached_property
    def reference_key(self) -> str | None:
        """Rows with the same one train the same reference, and so share their V*."""
        if self.optimum is not None:
            return None
        options, preset, agent = self.options, self.preset, self.whole_agents[-1]
        how = self.tight, self.greedy, options.discount, options.run_seeds[0]
        return Keyed.of((self.bare_test.key, agent, preset.steps, preset.episodes, how)).key

    def is_first(self, seed: int) -> bool:
        return seed == self.options.run_seeds[0]

    def member(self, seed: int) -> "Plan":
        """The plan that knows this seed's agent."""
        return self.members.get(seed, self)


def plans(given: Mapping[str, object], places: EnvCache) -> list[Plan]:
    """One plan, or one for each cut or isolated encoder."""
    options = Options.of(given)
    with seeded(0, "plan"), naming_stalls():
        return [Plan(entry.options, entry, places) for entry in studied_agents(options, places)]
