"""Training a SAC agent or head in environments."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from regret._agent import Agent, Recognition, as_batch
from regret._base.errors import RunError
from regret._base.record import Record
from regret._base.seeding import derive, seeded
from regret._base.settings import SAC
from regret._environments.stepping import Stepper
from regret._learning.sac.encoding import EncoderTraining
from regret._learning.sac.isolated import isolated_objective
from regret._learning.sac.networks import Actor, Encoder, new_encoder, stacked_frames
from regret._learning.sac.replay import Batch, Replay
from regret._learning.sac.update import MetricSAC, flushed_denormals
from regret.objectives import Objective

_STATE_UPDATES, _PIXEL_UPDATES = 20, 2  # The most in one call of `advance`.


class SACTrainer:
    """Trains an agent from `sac_agent`, or a head from `sac_head` on any frozen recognition.

    A frozen recognition runs once on each observation, only its features are stored, and the
    objective is left out. Batches and actions are drawn from torch's global generator.

    Args:
        isolated: Encoders to train on the same batches without touching the agent, each as a
            label and an objective; `sac_isolated.ISOLATED` has the names.

    Attributes:
        isolated: Those encoders by label, behind the agent's prefilters.
    """

    def __init__(
        self,
        agent: Agent,
        envs: Sequence[Stepper],
        settings: SAC,
        objective: Objective,
        *,
        seed: int,
        device: str = "cpu",
        action_repeat: int = 1,
        isolated: Mapping[str, Any] | None = None,
    ) -> None:
        assert agent.decision is not None
        recognition, actor = agent.to(device).recognition, agent.decision.head
        assert isinstance(actor, Actor)
        assert not recognition.recurrent
        self.steps = self.updates = self._episodes = 0
        self._recognition, self._actor, self._envs = recognition, actor, list(envs)
        self._settings, self._seed, self._device = settings, seed, device
        encoder = recognition.encoder
        if recognition.frozen:
            encoder, objective = Encoder(nn.Identity(), nn.Identity(), actor.features), Objective()
        assert isinstance(encoder, Encoder)
        self._burst = _PIXEL_UPDATES if encoder.convolutional else _STATE_UPDATES

        self._observations = [self._reset(env) for env in self._envs]
        self._actions: list[list[NDArray[np.float32]]] = [[] for _ in self._envs]
        first = self._stored(self._observations)
        self._replay = Replay(settings.capacity, len(envs), stacked_frames(first[0].shape))
        for slot, observation in enumerate(first):
            self._replay.begin(slot, observation)

        shared: dict[str, Any] = {"device": device, "action_repeat": action_repeat}
        with seeded(seed, "critic"):
            self._learner = MetricSAC(
                encoder, actor, settings, objective, self._sample, seed=seed, **shared
            )
        self.isolated: dict[str, Recognition] = {}
        for label, given in (isolated or {}).items():
            own = isolated_objective(given)
            with seeded(seed, "isolated", label):
                shape = tuple(self._filtered(as_batch(first[:1], device)).shape[1:])
                network = new_encoder(shape, settings, own, action_repeat)
                hidden = None if own.has_loss else actor.hidden
                self._learner.isolated[label] = EncoderTraining(
                    network, own, settings, actions=actor.actions, critic_hidden=hidden, **shared
                )
            before = [recognition] if recognition.frozen else recognition.prefilters
            self.isolated[label] = Recognition(network, before)

    def advance(self) -> None:
        """Step every environment once, unless updates are still owed, and then update."""
        if self._owed() <= 0:
            self._collect()
        for _ in range(min(self._owed(), self._burst)):
            with flushed_denormals():
                self._learner.update(timestep=self.updates, timesteps=0)
            self.updates += 1
            for name, loss in self._learner.losses.items():
                if not math.isfinite(loss):
                    raise RunError(
                        f"SAC's {name} loss was NaN or infinite in {self._envs[0].label}, with run "
                        f"seed {self._seed}, at step {self.steps:,}. Check the scale of the "
                        "rewards and observations, or lower the learning rate."
                    )

    def state(self) -> Record:
        record = Record(
            {
                "counts": [self.steps, self.updates, self._episodes],
                "reset_seeds": [env.seed for env in self._envs],
                "shown": self._digest(),
            }
        )
        for slot, actions in enumerate(self._actions):
            record.put("actions", {str(slot): torch.from_numpy(np.array(actions, np.float32))})
        for name, tensors in self._replay.state().items():
            record.put(f"replay/{name}", tensors)
        record.put("temperature", {"log": self._learner.log_entropy_coefficient})
        record.put("policy optimizer", self._learner.policy_optimizer.state_dict())
        for name, training in self._trainings().items():
            record.put(name, training.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        if not self._replay_episodes(record):
            self._episodes = 0
            self._observations = [self._reset(env) for env in self._envs]
            self._actions = [[] for _ in self._envs]
            return False
        self.steps, self.updates, self._episodes = record.facts["counts"]
        self._replay.restore(
            **{name: record.group(f"replay/{name}") for name in self._replay.state()}
        )
        self._learner.log_entropy_coefficient.data.copy_(record.group("temperature")["log"])
        self._learner.policy_optimizer.load_state_dict(record.group("policy optimizer"))
        for name, training in self._trainings().items():
            training.load_state_dict(record.group(name))
        return True

    def _replay_episodes(self, record: Record) -> bool:
        """Bring each environment to where it was, and say whether it shows what it showed."""
        for slot, env in enumerate(self._envs):
            self._observations[slot] = env.reset(record.facts["reset_seeds"][slot])
            self._actions[slot] = list(record.tensors[f"actions/{slot}"].numpy())
            for action in self._actions[slot]:
                self._observations[slot], _, *ends = env.step(action)
                if any(ends):
                    return False
        return bool(self._digest() == record.facts["shown"])

    def _owed(self) -> int:
        warm_up, later = self._settings.warm_up, self.steps - self._settings.warm_up
        due = 0 if later < 0 else warm_up + int(later * self._settings.updates_per_step)
        return due - self.updates

    @torch.no_grad()
    def _collect(self) -> None:
        seen = self._filtered(as_batch(self._replay.current(), self._device))
        drawn = self._learner.act(seen, None, timestep=self.steps, timesteps=0)[0]
        actions, unit_actions = self._actor.within_bounds(drawn).cpu().numpy(), drawn.cpu().numpy()
        steps = [env.step(action) for env, action in zip(self._envs, actions, strict=True)]
        self._observations = [step[0] for step in steps]
        stored = self._stored(self._observations)
        for slot, (_, reward, terminated, truncated) in enumerate(steps):
            self._replay.add(slot, unit_actions[slot], reward, stored[slot], terminated)
            self._actions[slot].append(actions[slot])
            if terminated or truncated:
                self._observations[slot], self._actions[slot] = self._reset(self._envs[slot]), []
                self._replay.begin(slot, self._stored([self._observations[slot]])[0])
        self.steps += len(self._envs)

    def _reset(self, env: Stepper) -> NDArray[Any]:
        self._episodes += 1
        return env.reset(derive(self._seed, "training episode", self._episodes))

    @torch.no_grad()
    def _stored(self, observations: list[NDArray[Any]]) -> NDArray[Any]:
        """What the replay buffer keeps of them."""
        if self._recognition.frozen:
            features: Tensor = self._recognition(as_batch(observations, self._device))
            return features.cpu().numpy()
        kind = np.uint8 if observations[0].dtype == np.uint8 else np.float32
        return np.array(observations, kind)

    @torch.no_grad()
    def _filtered(self, stored: Tensor) -> Tensor:
        """What the trained encoder takes, from what the replay buffer keeps."""
        return stored if self._recognition.frozen else self._recognition.prefilters(stored)

    def _sample(self, size: int) -> Batch:
        batch = self._replay.sample(size, self._device)
        return batch._replace(
            observations=self._filtered(batch.observations),
            next_observations=self._filtered(batch.next_observations),
        )

    def _trainings(self) -> dict[str, EncoderTraining]:
        others = enumerate(self._learner.isolated.values())
        return {"value": self._learner.value, **{f"isolated{i}": each for i, each in others}}

    def _digest(self) -> str:
        return hashlib.sha256(np.array(self._observations).tobytes()).hexdigest()
