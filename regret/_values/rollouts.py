"""The one loop over live environments, for evaluation and for every learner."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regret._agent import Recognition, as_batch
from regret._base.record import Record
from regret._base.types import Array, Flags
from regret._environments.stepping import Stepper


class Step(NamedTuple):
    """What followed one action in each slot."""

    observations: Sequence[Array]
    """At the end of an episode, its final observation."""
    rewards: Sequence[float]
    terminated: Sequence[bool]
    truncated: Sequence[bool]
    ended: list[int]
    """The slots whose episodes are over. Reset or drop them before the next step."""


class Rollouts:
    """Environments side by side, each in a slot. Callers own the seeds, the actions and the end.

    Attributes:
        observations: What each environment shows now, before any prefilter.
    """

    def __init__(
        self,
        envs: Sequence[Stepper],
        seeds: Sequence[int],
        recognition: Recognition,
        device: str = "cpu",
    ) -> None:
        self.envs, self.recognition, self.device = list(envs), recognition, device
        self.actions = envs[0].actions
        self.observations = [env.reset(seed) for env, seed in zip(envs, seeds, strict=True)]
        self._played: list[list[Array]] = [[] for _ in envs]  # In each episode, for `restore`.
        self._memory, self._features = recognition.initial_state(len(envs)), torch.empty(0)
        self._unseen = set(range(len(envs)))  # The slots whose observations ρ has yet to see.

    def reset(self, slot: int, seed: int) -> None:
        """Start a new episode, of which ρ remembers nothing."""
        self.observations[slot], self._played[slot] = self.envs[slot].reset(seed), []
        self._unseen.add(slot)
        if self._memory.numel():
            self._memory = self._memory.clone()
            self._memory[slot] = self.recognition.initial_state(1)[0]

    def step(self, actions: Array) -> Step:
        outcomes = []
        for env, played, action in zip(self.envs, self._played, actions, strict=True):
            played.append(action)
            outcomes.append(env.step(action))
        shown, rewards, terminated, truncated = zip(*outcomes, strict=True)
        self.observations, self._unseen = list(shown), set(range(len(shown)))
        ended = [slot for slot, outcome in enumerate(outcomes) if outcome[2] or outcome[3]]
        return Step(shown, rewards, terminated, truncated, ended)

    def keep(self, slots: list[int]) -> None:
        """Go on with these alone, which become slots 0, 1, ..."""
        self.envs = [self.envs[slot] for slot in slots]
        self.observations = [self.observations[slot] for slot in slots]
        self._played, self._memory = [self._played[slot] for slot in slots], self._memory[slots]
        self._unseen = {new for new, slot in enumerate(slots) if slot in self._unseen}
        if len(self._unseen) < len(slots):
            self._features = self._features[slots]

    def features(self) -> Tensor:
        """ρ's output now, [slots, F]; call it with gradients off.

        ρ runs once on an observation, however often this is called. One with memory remembers
        only the observations for which it was.
        """
        if len(self._unseen) == len(self.envs):
            seen = as_batch(self.observations, self.device)
            self._features, self._memory = self.recognition.step(seen, self._memory)
        elif slots := sorted(self._unseen):
            seen = as_batch([self.observations[slot] for slot in slots], self.device)
            features, memory = self.recognition.step(seen, self._memory[slots])
            self._features, self._memory = self._features.clone(), self._memory.clone()
            self._features[slots], self._memory[slots] = features, memory
        self._unseen.clear()
        return self._features

    def masks(self) -> Flags | None:
        """The choices that are allowed now, as `Actions` takes them."""
        return stacked_masks([env.mask for env in self.envs])

    def state(self) -> Record:
        episodes = [
            {"seed": env.seed, "actions": np.array(played).tolist(), "check": _checksum(seen)}
            for env, played, seen in zip(self.envs, self._played, self.observations, strict=True)
        ]
        record = Record({"episodes": episodes, "unseen": sorted(self._unseen)})
        record.put("rollouts", {"features": self._features, "memory": self._memory})
        return record

    def restore(self, record: Record) -> bool:
        """Play each episode again up to where it was. False if one now goes otherwise."""
        for slot, episode in enumerate(record.facts["episodes"]):
            self.reset(slot, episode["seed"])
            self._played[slot] = list(np.array(episode["actions"], np.float32))
            for action in self._played[slot]:
                self.observations[slot], _, *ends = self.envs[slot].step(action)
                if any(ends):
                    return False
            if _checksum(self.observations[slot]) != episode["check"]:
                return False
        saved, self._unseen = record.group("rollouts"), set(record.facts["unseen"])
        self._features, self._memory = (saved[k].to(self.device) for k in ("features", "memory"))
        return True


def stacked_masks(masks: Sequence[Flags | None]) -> Flags | None:
    """A missing mask allows everything. None if all are missing."""
    if not (given := [mask for mask in masks if mask is not None]):
        return None
    return np.array([np.ones_like(given[0]) if mask is None else mask for mask in masks])


def _checksum(observation: Array) -> int:
    return zlib.crc32(observation.tobytes())
