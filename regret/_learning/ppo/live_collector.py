"""Experience from real environments. ρ runs once on each observation, here in the rollout."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regret._agent import Decision, Recognition, as_batch
from regret._agent.purity import is_pure
from regret._base.errors import RunError
from regret._base.record import Record
from regret._base.types import Array, Flags, Indices
from regret._environments.stepping import Stepper
from regret._learning.ppo.rollout import Rollout
from regret._spaces.actions import NonFinite
from regret._values.rollouts import Rollouts, stacked_masks


class LiveCollector:
    """A new episode starts in the step that ends the last.

    ρ is run here and not by `Rollouts`, so that it can skip observations that it has seen.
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
        self.recognition, self.decision, self.rng, self.device = recognition, decision, rng, device
        self.rollouts = Rollouts(envs, [self._seed() for _ in envs], recognition, device)
        self.actions = self.rollouts.actions
        with torch.no_grad():
            self.filtered = self._filter(self.rollouts.observations)
            self.pure = not recognition.recurrent and is_pure(
                recognition.encode_first, self.filtered
            )
            initial = recognition.initial_state(len(envs))
            self.features, self.memory = recognition.encode(self.filtered.clone(), initial)

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        rollouts, count = self.rollouts, len(self.rollouts.envs)
        table = _Table(count * (2 * steps + 1), self.features, not self.recognition.frozen)
        if self.recognition.frozen:
            current = table.append(self.features)
        else:  # The encoder has changed since it saw these.
            current = self._see(table, self.filtered, self.memory)
        rows, next_rows, actions, outcomes, allowed = [], [], [], [], []
        for _ in range(steps):
            allowed.append(rollouts.masks())
            actions.append(self._act(table.features[current], allowed[-1]))
            step = rollouts.step(actions[-1])
            seen, ended = list(step.observations), step.ended
            for slot in ended:
                rollouts.reset(slot, self._seed())
                seen.append(rollouts.observations[slot])
            places = np.arange(count)  # Where in `seen` each environment now stands.
            places[ended] = np.arange(count, len(seen))
            filtered = self._filter(seen)
            reached = self._see(table, filtered, self._extended_memory(len(ended)))
            rows.append(current)
            next_rows.append(reached[:count])
            outcomes.append((step.rewards, step.terminated, step.truncated))
            current = reached[places]
            if self.recognition.recurrent:
                self.memory = self.memory[places]
        self.filtered, self.features = filtered[places], table.features[current]
        rewards, terminated, truncated = np.array(outcomes).transpose(1, 0, 2)
        masks = stacked_masks(allowed)
        return Rollout(
            inputs=table.inputs(),
            features=table.features[: table.size],
            rows=np.stack(rows),
            next_rows=np.stack(next_rows),
            actions=np.stack(actions),
            rewards=rewards,
            terminated=terminated > 0,
            ended=terminated + truncated > 0,
            masks=None if masks is None else masks.reshape(steps * count, -1),
        )

    def state(self) -> Record:
        record = self.rollouts.state()
        record.put(
            "now", {name: getattr(self, name) for name in ("filtered", "features", "memory")}
        )
        return record

    def restore(self, record: Record) -> bool:
        for name, tensor in record.group("now").items():
            setattr(self, name, tensor.to(self.device))
        return self.rollouts.restore(record)

    def _seed(self) -> int:
        return int(self.rng.integers(2**31))

    def _filter(self, observations: Sequence[Array]) -> Tensor:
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

    def _act(self, features: Tensor, masks: Flags | None) -> Array:
        try:
            return self.actions.explore(self.decision, features, self.rng, masks)
        except NonFinite as error:
            env = self.rollouts.envs[error.row]
            raise RunError(
                f"The agent's output was NaN or infinite in {env.label}, at step {env.steps} of "
                f"the episode with reset seed {env.seed}."
            ) from None


class _Table:
    """The distinct inputs of one rollout, and their features."""

    def __init__(self, capacity: int, like: Tensor, keeps_inputs: bool) -> None:
        self.features, self.size = like.new_empty(capacity, like.shape[1]), 0
        self._keeps_inputs, self._inputs = keeps_inputs, list[Array]()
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


def _compact(batch: Tensor) -> Array:
    """Pictures as uint8, where that loses nothing."""
    if batch.ndim > 2 and torch.equal((pixels := batch.to(torch.uint8)).float(), batch):
        batch = pixels
    return batch.cpu().numpy()
