"""A replay buffer that keeps each frame once, in the observations' own type."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regret._base.record import Tensors
from regret._base.types import Array

Rows = NDArray[np.int64]


class Batch(NamedTuple):
    """B transitions, as float32."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    terminated: Tensor


class _Ring:
    """The last `capacity` rows of some named columns. It takes memory only as it fills."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.written = capacity, 0
        self.columns: dict[str, Array] = {}

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    def append(self, **row: Array) -> int:
        """Returns the row's number, which counts on when the ring wraps round."""
        place = self.written % self.capacity
        for name, value in row.items():
            column = self.columns.get(name, value[None][:0])
            if place == len(column):
                grown = np.empty((min(2 * place + 1, self.capacity), *value.shape), column.dtype)
                grown[:place] = column
                column = self.columns[name] = grown
            column[place] = value
        self.written += 1
        return self.written - 1

    def state(self) -> Tensors:
        kept = {name: torch.from_numpy(rows[: len(self)]) for name, rows in self.columns.items()}
        return {"written": torch.tensor(self.written), **kept}

    def restore(self, state: Tensors) -> None:
        self.written = int(state["written"])
        self.columns = {name: state[name].numpy().copy() for name in state.keys() - {"written"}}


class Replay:
    """Transitions that point to their frames.

    An observation is stored once, though it ends one transition and starts the next. Of a frame
    stack that has moved on by one, only the newest frame is stored.

    Args:
        capacity: The most transitions, and about the most frames, to keep.
        envs: How many episodes are added side by side.
        stack: The number of frames along an observation's first axis; 0 if it is no stack.
    """

    def __init__(self, capacity: int, envs: int, stack: int = 0) -> None:
        self._stack = stack
        self._transitions = _Ring(capacity)
        # The margin keeps the frames of the newest transitions, however small the capacity.
        self._frames = _Ring(capacity + 2 * envs * max(stack, 1) ** 2)
        self._current: Rows = np.zeros((envs, max(stack, 1)), np.int64)

    def begin(self, env: int, observation: Array) -> None:
        """Start an episode."""
        frames = observation if self._stack else observation[None]
        self._current[env] = [self._frames.append(frame=frame) for frame in frames]

    def add(self, env: int, action: Array, reward: float, shown: Array, terminated: bool) -> None:
        """Record a step from the environment's last observation to `shown`."""
        before = self._current[env].copy()
        if self._stack and np.array_equal(shown[:-1], self._read(before[1:])):
            self._current[env] = [*before[1:], self._frames.append(frame=shown[-1])]
        else:
            self.begin(env, shown)
        self._transitions.append(
            before=before,
            action=action.astype(np.float32),
            reward=np.array(reward, np.float32),
            after=self._current[env],
            terminated=np.array(terminated),
        )

    @property
    def frame_bytes(self) -> int:
        """Nearly all that one step adds. An episode must have begun."""
        return int(self._frames.columns["frame"][0].nbytes)

    def current(self) -> Array:
        """The latest observation of each environment."""
        return self._observations(self._current)

    def sample(self, size: int, device: str | torch.device = "cpu") -> Batch:
        """Uniformly, with replacement, by torch's global generator."""
        columns, oldest = self._transitions.columns, self._frames.written - len(self._frames)
        rows, stale = np.zeros(size, np.int64), np.ones(size, bool)
        while stale.any():
            rows[stale] = torch.randint(len(self._transitions), (int(stale.sum()),)).numpy()
            stale = columns["before"][rows, 0] < oldest  # Its frames have been overwritten.
        parts = (
            self._observations(columns["before"][rows]),
            columns["action"][rows],
            columns["reward"][rows],
            self._observations(columns["after"][rows]),
            columns["terminated"][rows],
        )
        return Batch(*(torch.from_numpy(part).to(device).float() for part in parts))

    def state(self) -> dict[str, Tensors]:
        return {
            "frames": self._frames.state(),
            "transitions": self._transitions.state(),
            "episodes": {"current": torch.from_numpy(self._current)},
        }

    def restore(self, frames: Tensors, transitions: Tensors, episodes: Tensors) -> None:
        self._frames.restore(frames)
        self._transitions.restore(transitions)
        self._current = episodes["current"].numpy().copy()

    def _observations(self, numbers: Rows) -> Array:
        return self._read(numbers if self._stack else numbers[:, 0])

    def _read(self, numbers: Rows) -> Array:
        return self._frames.columns["frame"][numbers % self._frames.capacity]
