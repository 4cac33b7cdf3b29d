"""What an explanation takes from a run folder: the agent, its pairs, or how to play it again."""

import json
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from regret._api.exports import stored_network
from regret._api.result import load_result
from regret._base.errors import InputError
from regret._base.option import flag
from regret._base.seeding import seeded
from regret._base.storage import read_record
from regret._base.types import Json
from regret._base.version import Corrupt
from regret._method.recipe import environments_of, restored
from regret._pairs import Pairs
from regret._runs.folder import enclosing_run
from regret._spaces.actions import actions_from


class FinishedSplit:
    """One seed of it, by default the first. `loading` adds what the folder cannot bring back."""

    def __init__(self, folder: Path, seed: int | None, loading: Json) -> None:
        self._file = stored_network(folder, "head", seed)
        self._record = read_record(self._file)
        (self._findings,) = load_result(self._file.parents[1])._findings
        self.settings = self._findings.settings
        self.seed = self._findings.seeds[0].seed if seed is None else seed
        self.actions = actions_from(self._record.facts["head"]["actions"])
        with seeded(self.seed, "load"):
            *_, self.agent, self._loading = restored(self._file, self._record, loading)

    def pairs(self) -> Pairs | None:
        """Those of the first seed are among the finished jobs, and known by their checksum."""
        wanted = (self._findings.explained or {}).get("pairs")
        run = enclosing_run(self._file.resolve())
        if not (wanted and run and self.seed == self._findings.seeds[0].seed):
            return None
        for job in run.glob("jobs/*.safetensors"):
            with suppress(OSError, SafetensorError, Corrupt), safe_open(job, "pt") as opened:
                if json.loads(opened.metadata()["regret"])["facts"].get("checksum") == wanted:
                    return Pairs.from_record(read_record(job))
        return None

    def options(self, given: Json) -> Json:
        """For new episodes. An environment among the `given` options replaces the run's."""
        named = environments_of(self._record)
        if self.settings.test and not any(name.startswith("test") for name in named):
            named["test"] = None  # Before format 3, a run did not record these.
        if any(name.startswith("test") for name in given):
            named = {name: value for name, value in named.items() if not name.startswith("test")}
        if missing := [name for name, value in (named | given).items() if value is None]:
            raise InputError(
                f"This takes new episodes, and {self._file.parents[1]} cannot build their "
                f"environments by itself. Give {' and '.join(map(flag, missing))} again."
            )
        loading = {k: v for k, v in self._loading.items() if v is not None and k != "env"}
        if self._record.facts.get("recipe", {}).get("encoder_only"):
            loading["encoder"] = loading.pop("agent")
        return named | loading | {"seed": self.seed, "actions": self.settings.actions} | given
