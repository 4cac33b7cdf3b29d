"""Experience from real environments. ρ runs once on each observation, here in the rollout."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regret._agent import Decision, Recognition, as_batch
from regret._agent.purity import is_pure
from regret._base.errors import RunError
from regret._base.record import Record
from regret._environments.stepping import Stepper
from regret._learning.ppo.rollout import Indices, Rollout


class LiveCollector:
    """Steps the environments side by side. A new episode starts in the step that ends the last.

    With ρ frozen, rollouts store its features. Otherwise they store the prefilters' output.
    """

    def __init__(
        self,
        envs: Sequence[Stepper],
        recognition: Recognition,
        decision: Decision,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self.envs, self.recognition, self.decision = envs, recognition, decision
        self.rng, self.device = rng, device
        self.played: list[list[Any]] = [[] for _ in envs]  # Each episode's actions, for replay.
        self.observations = [self._reset(slot) for slot in range(len(envs))]
        with torch.no_grad():
            self.filtered = self._filter(self.observations)
            self.pure = not recognition.recurrent and is_pure(
                recognition.encode_first, self.filtered
            )
            initial = recognition.initial_state(len(envs))
            self.features, self.memory = recognition.encode(self.filtered.clone(), initial)

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        count = len(self.envs)
        table = _Table(count * (2 * steps + 1), self.features, not self.recognition.frozen)
        if self.recognition.frozen:
            current = table.append(self.features)
        else:  # The encoder has changed since it saw these.
            current = self._see(table, self.filtered, self.memory)
        rows, next_rows, actions, outcomes = [], [], [], []
        for _ in range(steps):
            actions.append(self._act(table.features[current]))
            arrived, *outcome = zip(*map(self._step, range(count), actions[-1]), strict=True)
            ended = np.flatnonzero(np.logical_or(*outcome[1:]))
            seen = [*arrived, *map(self._reset, ended.tolist())]
            places = np.arange(count)  # Where in `seen` each environment now stands.
            places[ended] = np.arange(count, len(seen))
            filtered = self._filter(seen)
            reached = self._see(table, filtered, self._extended_memory(len(ended)))
            rows.append(current)
            next_rows.append(reached[:count])
            outcomes.append(outcome)
            current = reached[places]
            if self.recognition.recurrent:
                self.memory = self.memory[places]
        self.observations = [seen[place] for place in places]
        self.filtered, self.features = filtered[places], table.features[current]
        rewards, terminated, truncated = np.array(outcomes).transpose(1, 0, 2)
        return Rollout(
            inputs=table.inputs(),
            features=table.features[: table.size],
            rows=np.stack(rows),
            next_rows=np.stack(next_rows),
            actions=np.stack(actions),
            rewards=rewards,
            terminated=terminated > 0,
            ended=terminated + truncated > 0,
        )

    def state(self) -> Record:
        episodes = [
            {"seed": env.seed, "actions": np.array(played).tolist(), "check": _checksum(seen)}
            for env, played, seen in zip(self.envs, self.played, self.observations, strict=True)
        ]
        record = Record({"episodes": episodes})
        record.put(
            "now", {name: getattr(self, name) for name in ("filtered", "features", "memory")}
        )
        return record

    def restore(self, record: Record) -> bool:
        for slot, episode in enumerate(record.facts["episodes"]):
            self.observations[slot], self.played[slot] = self.envs[slot].reset(episode["seed"]), []
            for action in episode["actions"]:
                self.observations[slot], _, *ends = self._step(slot, np.array(action, np.float32))
                if any(ends):
                    return False
            if _checksum(self.observations[slot]) != episode["check"]:
                return False
        for name, tensor in record.group("now").items():
            setattr(self, name, tensor.to(self.device))
        return True

    def _reset(self, slot: int) -> NDArray[Any]:
        self.played[slot] = []
        return self.envs[slot].reset(int(self.rng.integers(2**31)))

    def _step(self, slot: int, action: Any) -> tuple[NDArray[Any], float, bool, bool]:
        self.played[slot].append(action)
        return self.envs[slot].step(action)

    def _filter(self, observations: Sequence[NDArray[Any]]) -> Tensor:
        filtered: Tensor = self.recognition.prefilters(as_batch(observations, self.device))
        return filtered.float()

    def _extended_memory(self, new_episodes: int) -> Tensor:
        if not (self.recognition.recurrent and new_episodes):
            return self.memory
        return torch.cat(
            [self.memory, self.recognition.initial_state(new_episodes).to(self.memory)]
        )

    def _see(self, table: "_Table", filtered: Tensor, memory: Tensor) -> Indices:
        """The row of each observation. Only those that are new go through the encoder."""
        if not self.pure:
            table.keep(filtered)
            features, self.memory = self.recognition.encode(filtered.clone(), memory)
            return table.append(features)
        rows, new = table.find(filtered)
        if new:
            table.append(self.recognition.encode_first(filtered[new]))
        return rows

    def _act(self, features: Tensor) -> NDArray[Any]:
        actions: NDArray[Any]
        if self.decision.log_std is None:
            scores = self.decision.log_probabilities(features).cpu().numpy()
            actions = (scores + self.rng.gumbel(size=scores.shape)).argmax(-1)
        else:
            noise = self.rng.standard_normal((len(features), len(self.decision.log_std)))
            actions = self.decision.sample(features, as_batch(noise, self.device)).cpu().numpy()
            scores = actions
        if not np.isfinite(scores).all():
            env = self.envs[np.isfinite(scores).all(-1).argmin()]
            raise RunError(
                f"The agent's output was NaN or infinite in {env.label}, at step {env.steps} of "
                f"the episode with reset seed {env.seed}."
            )
        return actions


class _Table:
    """The distinct inputs of one rollout, and their features."""

    def __init__(self, capacity: int, like: Tensor, keeps_inputs: bool) -> None:
        self.features, self.size = like.new_empty(capacity, like.shape[1]), 0
        self._keeps_inputs, self._inputs = keeps_inputs, list[NDArray[Any]]()
        self._rows: dict[bytes, int] = {}

    def find(self, filtered: Tensor) -> tuple[Indices, list[int]]:
        """Each input's row, and which inputs are new. The caller appends their features."""
        rows, new = [], list[int]()
        for place, entry in enumerate(_compact(filtered)):
            key, free = entry.tobytes(), self.size + len(new)
            rows.append(self._rows.setdefault(key, free))
            if rows[-1] == free:
                new.append(place)
                if self._keeps_inputs:
                    self._inputs.append(np.frombuffer(key, entry.dtype).reshape(entry.shape))
        return np.array(rows), new

    def keep(self, filtered: Tensor) -> None:
        if self._keeps_inputs:
            self._inputs.extend(_compact(filtered))

    def append(self, features: Tensor) -> Indices:
        first, self.size = self.size, self.size + len(features)
        self.features[first : self.size] = features
        return np.arange(first, self.size)

    def inputs(self) -> Tensor:
        if not self._keeps_inputs:
            return self.features[: self.size]
        return torch.from_numpy(np.array(self._inputs)).to(self.features.device)


def _compact(batch: Tensor) -> NDArray[Any]:
    """Pictures as uint8, where that loses nothing."""
    if batch.ndim > 2 and torch.equal((pixels := batch.to(torch.uint8)).float(), batch):
        batch = pixels
    return batch.cpu().numpy()


def _checksum(observation: NDArray[Any]) -> int:
    return zlib.crc32(observation.tobytes())
