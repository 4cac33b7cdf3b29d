"""The one loop over live environments, for evaluation and for every learner."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regret._agent import Recognition, as_batch
from regret._base.record import Record
from regret._base.types import Array, Flags, Indices
from regret._environments.side_by_side import Step, side_by_side
from regret._environments.stepping import Stepper

_TIDY_EVERY = 1024  # Steps.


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
        self.actions, self._copies = envs[0].actions, side_by_side(envs)
        self.observations: list[Array] | Array = [
            env.reset(seed) for env, seed in zip(envs, seeds, strict=True)
        ]
        for slot in range(len(envs)):
            self._copies.take_over(slot)
        self._recurrent = recognition.recurrent
        self._played = list[Array]()  # Back to the start of the oldest episode, for `state`.
        self._memory, self._features = recognition.initial_state(len(envs)), torch.empty(0)
        self._unseen: set[int] | None = None  # The slots that ρ has yet to see; None for all.

    @property
    def steps(self) -> Indices:
        """Of each slot's episode, so far."""
        return self._copies.steps

    @property
    def memory(self) -> Tensor:
        """ρ's state, [slots, ...]. Until `features` is called, it is the one before this step."""
        return self._memory

    def reset(self, slot: int, seed: int) -> None:
        """Start a new episode, of which ρ remembers nothing."""
        self.observations[slot] = self.envs[slot].reset(seed)
        self._copies.take_over(slot)
        if self._unseen is not None:
            self._unseen.add(slot)
        if self._memory.numel():
            self._memory = self._memory.clone()
            self._memory[slot] = self.recognition.initial_state(1)[0]

    def step(self, actions: Array) -> Step:
        step = self._copies.step(actions)
        self.observations, self._unseen = step.observations.copy(), None
        self._memory = self.recognition.remember(self._memory, self.actions, actions, step.rewards)
        self._played.append(actions)
        if len(self._played) % _TIDY_EVERY == 0:
            del self._played[: -self.steps.max()]
        return step

    def keep(self, slots: list[int]) -> None:
        """Go on with these alone, which become slots 0, 1, ... It has no `state` after that."""
        self._copies.keep(slots)
        self.envs = [self.envs[slot] for slot in slots]
        self.observations = [self.observations[slot] for slot in slots]
        self._memory = self._memory[slots] if self._memory.numel() else self._memory[: len(slots)]
        if self._unseen is not None:
            self._unseen = {new for new, slot in enumerate(slots) if slot in self._unseen}
            self._features = self._features[slots]

    def features(self) -> Tensor:
        """ρ's output now, [slots, F]; call it with gradients off.

        ρ runs once on an observation, however often this is called. One with memory remembers
        only the observations for which it was.
        """
        if self._unseen is None:
            seen = as_batch(self.observations, self.device)
            self._features, self._memory = self._encode(seen, self._memory)
        elif slots := sorted(self._unseen):
            seen = as_batch([self.observations[slot] for slot in slots], self.device)
            features, memory = self._encode(seen, self._memory[slots])
            self._features, self._memory = self._features.clone(), self._memory.clone()
            self._features[slots], self._memory[slots] = features, memory
        self._unseen = set()
        return self._features

    def _encode(self, seen: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        if self._recurrent:
            return self.recognition.step(seen, memory)
        return self.recognition.forward(seen), memory

    def masks(self) -> Flags | None:
        """The choices that are allowed now, as `Actions` takes them."""
        return stacked_masks([env.mask for env in self.envs]) if self.envs[0].may_mask else None

    def state(self) -> Record:
        episodes = [
            {
                "seed": self.envs[slot].seed,
                "actions": [
                    each[slot].tolist() for each in self._played[len(self._played) - age :]
                ],
                "check": _checksum(self.observations[slot]),
            }
            for slot, age in enumerate(self.steps)
        ]
        unseen = range(len(episodes)) if self._unseen is None else self._unseen
        record = Record({"episodes": episodes, "unseen": sorted(unseen)})
        record.put("rollouts", {"features": self._features, "memory": self._memory})
        return record

    def restore(self, record: Record) -> bool:
        """Play each episode again up to where it was. False if one now goes otherwise."""
        episodes = record.facts["episodes"]
        played = [np.array(episode["actions"], np.float32) for episode in episodes]
        longest = max(played, key=len)
        aligned = np.zeros((len(longest), len(played), *longest.shape[1:]), np.float32)
        for slot, (episode, actions) in enumerate(zip(episodes, played, strict=True)):
            self.observations[slot] = self.envs[slot].reset(episode["seed"])
            for step, action in enumerate(actions, -len(actions)):
                self.observations[slot], _, *ends = self.envs[slot].step(action)
                aligned[step, slot] = action
                if any(ends):
                    return False
            if _checksum(self.observations[slot]) != episode["check"]:
                return False
            self._copies.take_over(slot)
        saved, unseen = record.group("rollouts"), set(record.facts["unseen"])
        self._played, self._unseen = list(aligned), None if len(unseen) == len(played) else unseen
        self._features, self._memory = (saved[k].to(self.device) for k in ("features", "memory"))
        return True


def stacked_masks(masks: Sequence[Flags | None]) -> Flags | None:
    """A missing mask allows everything. None if all are missing."""
    if not (given := [mask for mask in masks if mask is not None]):
        return None
    return np.array([np.ones_like(given[0]) if mask is None else mask for mask in masks])


def _checksum(observation: Array) -> int:
    return zlib.crc32(observation.tobytes())
