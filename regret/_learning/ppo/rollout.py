"""A batch of experience, and the targets that PPO draws from it."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from regret._base.record import Record
from regret._base.types import Array, Flags, Floats, Indices
from regret._spaces.actions import Actions


@dataclass
class Rollout:
    """T steps of N environments. Each distinct input is stored once, and steps point to it."""

    inputs: Tensor
    """[U, ...], what the trainable part of the network receives."""
    features: Tensor
    """[U, F], what the heads received."""
    rows: Indices
    """[T, N]"""
    next_rows: Indices
    """[T, N]; at the end of an episode this is its final observation, not the next one's first."""
    actions: Array
    """[T, N] or [T, N, A]"""
    rewards: Floats
    terminated: Flags
    ended: Flags
    """Terminated or truncated."""
    masks: Flags | None = None
    """[T × N, choices], what each step was allowed."""

    def inputs_at(self, rows: Indices) -> Tensor:
        return self.inputs[rows].float()


class Collector(Protocol):
    actions: Actions

    def collect(self, steps: int) -> Rollout: ...

    def state(self) -> Record: ...

    def restore(self, record: Record) -> bool: ...


def advantages(rollout: Rollout, values: Floats, discount: float, gae_lambda: float) -> Floats:
    """Generalised advantage estimates (Schulman et al., 2016) for `values` [U], as [T, N].

    δ_t = r_t + γ V(x_{t+1}) − V(x_t), where V(x_{t+1}) is 0 after termination but not truncation
    A_t = δ_t + γ λ A_{t+1}, within one episode
    """
    ahead = values[rollout.next_rows] * ~rollout.terminated
    estimates: Floats = rollout.rewards + discount * ahead - values[rollout.rows]
    carried = discount * gae_lambda * ~rollout.ended
    for t in reversed(range(len(estimates) - 1)):
        estimates[t] += carried[t] * estimates[t + 1]
    return estimates
