"""Experience from real environments. ρ runs once on each observation, here in the rollout."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regret._agent import Decision, Recognition, as_batch
from regret._agent.by_hand import Reshape
from regret._agent.chain import numpy_forward, wholly_by_hand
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
    Vectors of real numbers seldom repeat, so they are not looked up.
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
            first = self.rollouts.observations[0]
            may_repeat = not (
                recognition.recurrent or (first.ndim == 1 and first.dtype.kind == "f")
            )
            self.pure = may_repeat and is_pure(recognition.encode_first, self.filtered)
            initial = recognition.initial_state(len(envs))
            self.features, self.memory = recognition.encode(self.filtered.clone(), initial)

    def collect(self, steps: int) -> Rollout:
        with (
            torch.no_grad(),
            numpy_forward(self.recognition, self.decision),
            np.errstate(all="ignore"),
        ):
            parts = self.recognition.scaler, self.recognition.encoder, Reshape()
            flat = self.filtered.ndim == 2 and self.filtered.is_cpu
            self._by_hand = (
                wholly_by_hand(*parts) if flat and not self.recognition.recurrent else None
            )
            return self._collect(steps)

    def _collect(self, steps: int) -> Rollout:
        rollouts, count = self.rollouts, len(self.rollouts.envs)
        table = _Table(count * (2 * steps + 1), self.features, not self.recognition.frozen)
        if self.recognition.frozen:
            current = table.append(self.features)
        else:  # The encoder has changed since it saw these.
            current = self._see(table, self.filtered, self.memory)
        rows, next_rows, actions, outcomes, allowed = [], [], [], [], []
        for _ in range(steps):
            allowed.append(rollouts.masks())
            actions.append(self._act(table.at(current), allowed[-1]))
            step = rollouts.step(actions[-1])
            self.memory = self.recognition.remember(
                self.memory, self.actions, actions[-1], step.rewards
            )
            seen, places = step.observations, np.arange(count)  # Where in `seen` each now stands.
            if ended := step.ended:
                for slot in ended:
                    rollouts.reset(slot, self._seed())
                seen = np.concatenate([seen, [rollouts.observations[slot] for slot in ended]])
                places[ended] = np.arange(count, len(seen))
            filtered = self._filter(seen)
            reached = self._see(table, filtered, self._extended_memory(len(ended)))
            rows.append(current)
            next_rows.append(reached[:count])
            outcomes.append((step.rewards, step.terminated, step.truncated))
            current = reached[places]
            if self.memory.numel():
                self.memory = self.memory[places]
        self.filtered, self.features = filtered[places], table.at(current)
        rewards, terminated, truncated = np.array(outcomes).transpose(1, 0, 2)
        masks = stacked_masks(allowed)
        return Rollout(
            inputs=table.inputs(),
            features=table.features(),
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

    def _filter(self, observations: list[Array] | Array) -> Tensor:
        filtered: Tensor = self.recognition.prefilters(as_batch(observations, self.device))
        return filtered.float()

    def _extended_memory(self, new_episodes: int) -> Tensor:
        if not (new_episodes and self.memory.numel()):
            return self.memory
        return torch.cat(
            [self.memory, self.recognition.initial_state(new_episodes).to(self.memory)]
        )

    def _see(self, table: "_Table", filtered: Tensor, memory: Tensor) -> Indices:
        """The row of each observation. Only those that are new go through the encoder."""
        if not self.pure:
            table.keep(filtered)
            if self._by_hand is not None:
                return table.append(torch.from_numpy(self._by_hand.forward(filtered.numpy())))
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
            env, step = self.rollouts.envs[error.row], self.rollouts.steps[error.row]
            raise RunError(
                f"The agent's output was NaN or infinite in {env.label}, at step {step} of "
                f"the episode with reset seed {env.seed}."
            ) from None


class _Table:
    """The distinct inputs of one rollout, and their features."""

    def __init__(self, capacity: int, like: Tensor, keeps_inputs: bool) -> None:
        self._features, self.size = np.empty((capacity, like.shape[1]), np.float32), 0
        self._device = like.device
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
                    self._inputs.append(np.frombuffer(key, entry.dtype).reshape(1, *entry.shape))
        return np.array(rows), new

    def keep(self, filtered: Tensor) -> None:
        if self._keeps_inputs:
            self._inputs.append(_compact(filtered))

    def append(self, features: Tensor) -> Indices:
        first, self.size = self.size, self.size + len(features)
        self._features[first : self.size] = features.numpy(force=True)
        return np.arange(first, self.size)

    def at(self, rows: Indices) -> Tensor:
        return torch.from_numpy(self._features.take(rows, 0)).to(self._device)

    def features(self) -> Tensor:
        return torch.from_numpy(self._features[: self.size]).to(self._device)

    def inputs(self) -> Tensor:
        if not self._keeps_inputs:
            return self.features()
        return torch.from_numpy(np.concatenate(self._inputs)).to(self._device)


def _compact(batch: Tensor) -> Array:
    """Pictures as uint8, where that loses nothing."""
    if batch.ndim > 2 and torch.equal((pixels := batch.to(torch.uint8)).float(), batch):
        batch = pixels
    return batch.cpu().numpy()
