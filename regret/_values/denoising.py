"""The denoising factor (Luo et al., 2025): how far an encoder ignores an environment's noise.

    DF = (Neg − Pos) / (Neg + Pos)

Pos is the mean latent distance from an observation to the same state under other noise, and Neg
to other observations. A wrapper lets its noise be redrawn by having these two members:

- `clean_observation`: what its latest observation was made from;
- `redraw(clean, rng)`: `clean` under fresh noise from the NumPy generator, with no side effects.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from regret._agent import Agent, Recognition, as_batch
from regret._base.errors import InputError, RunError
from regret._base.modules import private_copy
from regret._base.seeding import episode_seeds, generator, seeded
from regret._base.settings import check_count
from regret._base.types import Array, Json
from regret._environments.shift import Shift, Step
from regret._environments.task import Task
from regret._environments.traits import Env, is_memoryless, layers
from regret._spaces.actions import Actions, actions_of
from regret._values.evaluation import episode_returns, random_returns
from regret.objectives import euclidean_distance

SAMPLES = 16
"""The positives, and the negatives, of each anchor."""


def can_redraw(env: Env) -> bool:
    """Whether the environment has noise that can be drawn again for the same state."""
    return bool(_noise_layers(env))


@torch.no_grad()
def denoising_factor(
    agent: Agent,
    task: Task,
    other: Task | None = None,
    *,
    episodes: int = 10,
    actor: Agent | None = None,
) -> float:
    """1 for an encoder that ignores the noise, and about 0 for one that sees nothing else.

    The anchors are what the agent sees after each step of its own episodes in `task`; without a
    head it acts at random. A recurrent encoder's positives have their whole history redrawn.

    Args:
        other: Where the positives' noise comes from instead, for the out-of-distribution score.
        actor: Who plays the episodes instead: for an isolated encoder, the agent it learned from.
    """
    check_count("episodes", episodes)
    agent = private_copy(agent).to(task.device).eval()
    recognition, noisy = agent.recognition, other or task
    with seeded(task.seed, "denoising"), noisy.open(1, recognition.wrap) as (source,):
        source.reset(0)
        rng = generator(task.seed, "denoising")
        anchors = _Anchors(recognition, _required(source.env, source.label), rng, task)
        shifts = (*task.source.shifts, recognition.wrap, anchors.watch)
        watched = dataclasses.replace(task, source=dataclasses.replace(task.source, shifts=shifts))
        seeds = episode_seeds(task.seed, episodes)
        actor = agent if actor is None else actor
        if actor.decision is None:
            random_returns(watched, seeds)
        else:
            with watched.open(1) as envs:
                episode_returns(actor, watched, envs, seeds)
    latents = torch.stack(anchors.latents)
    others = torch.from_numpy(rng.integers(len(latents), size=(SAMPLES, len(latents))))
    negative = torch.stack([euclidean_distance(latents, latents[row]) for row in others])
    factor = contrast(torch.stack(anchors.positive), negative)
    if not math.isfinite(factor):
        raise RunError(
            f"The encoder's output was NaN or infinite in {task.source.label} or under the noise "
            f"of {noisy.source.label}, with run seed {task.seed}."
        )
    return factor


def contrast(positive: Tensor, negative: Tensor) -> float:
    """DF from the distances to positives and to negatives; 0 for a constant encoder."""
    near, far = float(positive.mean()), float(negative.mean())
    return (far - near) / (far + near) if far + near else 0.0


class _Anchors:
    """Encodes each observation as it appears, beside its positives, and keeps only the results."""

    def __init__(
        self, recognition: Recognition, noise: Sequence[Any], rng: np.random.Generator, task: Task
    ) -> None:
        self._recognition, self._noise, self._rng, self._task = recognition, noise, rng, task
        self.latents: list[Tensor] = []
        self.positive: list[Tensor] = []

    def watch(self, env: Env) -> Env:
        self._innermost = _required(env, self._task.source.label)[0]
        return _Watched(env, self)

    def see(self, observation: Array, *, first: bool) -> None:
        clean = self._innermost.clean_observation
        if first:
            self._state = self._recognition.initial_state(1 + SAMPLES)
            self._check_same_states(clean, observation)
        batch = [observation, *(self._redraw(clean) for _ in range(SAMPLES))]
        features, self._state = self._recognition.step(
            as_batch(batch, self._task.device), self._state
        )
        if not first:
            features = features.cpu().double()
            self.latents.append(features[0].clone())
            self.positive.append(euclidean_distance(features[:1], features[1:]))

    def remember(self, kind: Actions, action: Array, reward: float) -> None:
        if kind.choices:  # They count from 0 here.
            action = action - kind.for_env(np.zeros(action.shape, int))
        actions, rewards = np.stack([action] * (1 + SAMPLES)), np.full(1 + SAMPLES, reward)
        self._state = self._recognition.remember(self._state, kind, actions, rewards)

    def _redraw(self, clean: Array) -> Array:
        for layer in self._noise:
            clean = layer.redraw(clean, self._rng) if _is_noise(layer) else layer.observation(clean)
        return clean

    def _check_same_states(self, clean: Array, observation: Array) -> None:
        own = self._noise[0].clean_observation
        shapes = [
            (np.shape(clean), np.shape(observation)),
            (np.shape(own), self._redraw(own).shape),
        ]
        if shapes[0] != shapes[1]:
            anchors, positives = (f"{before} into {after}" for before, after in shapes)
            raise InputError(
                f"The noise of {self._task.source.label} turns observations of shape {anchors}, "
                f"but the other noise turns {positives}. The denoising factor needs two noises "
                "of the same shape on the same environment."
            )


class _Watched(gym.Wrapper[object, object, object, object]):
    def __init__(self, env: Env, anchors: _Anchors) -> None:
        super().__init__(env)
        self._anchors = anchors

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        outcome = self.env.reset(seed=seed, options=options)
        self._anchors.see(np.asarray(outcome[0]), first=True)
        return outcome

    def step(self, action: object) -> Step:
        outcome = self.env.step(action)
        self._anchors.remember(actions_of(self.action_space), np.asarray(action), float(outcome[1]))
        self._anchors.see(np.asarray(outcome[0]), first=False)
        return outcome


def _is_noise(layer: Env) -> bool:
    return callable(getattr(layer, "redraw", None))


def _noise_layers(env: Env) -> list[Any]:
    """From the innermost noise that can be redrawn, outwards: every layer that makes what is shown.

    A wrapper with a memory, such as a frame stack, hides any noise inside it.
    """
    found: list[Env] = []
    for layer in layers(env):
        if isinstance(layer, Shift) and "observations" not in layer.changes:
            continue
        repeatable = isinstance(layer, gym.ObservationWrapper) and is_memoryless(layer)
        if _is_noise(layer) or repeatable:
            found.append(layer)
        elif not (is_memoryless(layer) or isinstance(layer, gym.ActionWrapper | gym.RewardWrapper)):
            break
    while found and not _is_noise(found[-1]):
        found.pop()
    return found[::-1]


def _required(env: Env, label: str) -> list[Any]:
    if not (found := _noise_layers(env)):
        raise InputError(
            f"{label} has no noise that can be redrawn, so it has no denoising factor. Add a shift "
            "such as gaussian-dimensions or gaussian-background as its last, or give your own "
            "wrapper `clean_observation` and `redraw(clean, rng)`."
        )
    return found
