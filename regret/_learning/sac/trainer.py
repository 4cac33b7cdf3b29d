"""Training a SAC agent or head in environments."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Agent, Recognition, as_batch
from regret._agent.chain import wholly_by_hand
from regret._agent.layers import Standardize
from regret._base import limits
from regret._base.errors import RunError
from regret._base.incidents import mention
from regret._base.record import Record
from regret._base.seeding import derive, seeded
from regret._base.settings import SAC
from regret._base.types import Array
from regret._environments.stepping import Stepper
from regret._learning.by_hand.sac import ByHand
from regret._learning.sac.encoding import EncoderTraining
from regret._learning.sac.isolated import isolated_objective
from regret._learning.sac.networks import Actor, Encoder, new_encoder, stacked_frames
from regret._learning.sac.replay import Batch, Replay
from regret._learning.sac.update import MetricSAC, flushed_denormals
from regret._values.rollouts import Rollouts
from regret.objectives import Objective

_STATE_UPDATES, _PIXEL_UPDATES = 20, 2  # The most in one call of `advance`.


class SACTrainer:
    """Trains an agent from `sac_agent`, or a head from `sac_head` on any frozen recognition.

    A frozen recognition runs once on each observation, only its features are stored, and the
    objective is left out. Batches and actions are drawn from torch's global generator.

    Args:
        isolated: Encoders to train on the same batches without touching the agent, each as a
            label and an objective; `isolated.ISOLATED` has the names.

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
        isolated: Mapping[str, object] | None = None,
    ) -> None:
        assert agent.decision is not None
        recognition, actor = agent.to(device).recognition, agent.decision.head
        assert isinstance(actor, Actor)
        assert not recognition.recurrent
        self.steps = self.updates = self._episodes = 0
        self._recognition, self._actor = recognition, actor
        self._settings, self._seed, self._device = settings, seed, device
        encoder = recognition.encoder
        if recognition.frozen:
            encoder, objective = Encoder(nn.Identity(), nn.Identity(), actor.features), Objective()
        assert isinstance(encoder, Encoder)
        self._burst = _PIXEL_UPDATES if encoder.convolutional else _STATE_UPDATES

        self._rollouts = Rollouts(envs, [self._next_seed() for _ in envs], recognition, device)
        first = self._stored()
        self._replay = Replay(settings.capacity, len(envs), stacked_frames(first[0].shape))
        for slot, observation in enumerate(first):
            self._replay.begin(slot, observation)

        with seeded(seed, "critic"):
            self._learner = MetricSAC(
                encoder,
                actor,
                settings,
                objective,
                self._sample,
                seed=seed,
                device=device,
                action_repeat=action_repeat,
            )
        by_hand = wholly_by_hand(encoder.trunk, encoder.projection, actor.layers)
        self._runner = ByHand(self._learner) if by_hand else self._learner
        self.isolated: dict[str, Recognition] = {}
        for label, given in (isolated or {}).items():
            own = isolated_objective(given)
            with seeded(seed, "isolated", label):
                shape = tuple(self._filtered(as_batch(first[:1], device)).shape[1:])
                network = new_encoder(shape, settings, own, action_repeat)
                hidden = None if own.has_loss else actor.hidden
                self._learner.isolated[label] = EncoderTraining(
                    network,
                    own,
                    settings,
                    actions=actor.actions,
                    action_repeat=action_repeat,
                    critic_hidden=hidden,
                    device=device,
                )
            before = [recognition] if recognition.frozen else recognition.prefilters
            self.isolated[label] = Recognition(network, before)

    def advance(self, budget: int) -> None:
        """Step every environment once, unless updates are still owed, and then update."""
        if not self.steps:
            self._warn_of_memory(budget)
        if self._owed() <= 0:
            self._collect()
        for _ in range(min(self._owed(), self._burst)):
            with flushed_denormals():
                self._runner.update(self.updates)
            self.updates += 1
            for name, loss in self._learner.losses.items():
                if not math.isfinite(loss):
                    label = self._rollouts.envs[0].label
                    raise RunError(
                        f"SAC's {name} loss was NaN or infinite in {label}, with run "
                        f"seed {self._seed}, at step {self.steps:,}. Check the scale of the "
                        "rewards and observations, or lower the learning rate."
                    )

    def state(self) -> Record:
        record = self._rollouts.state()
        record.facts["counts"] = [self.steps, self.updates, self._episodes]
        for name, tensors in self._replay.state().items():
            record.put(f"replay/{name}", tensors)
        record.put("temperature", {"log": self._learner.log_temperature})
        record.put("policy optimizer", self._learner.policy_optimizer.state_dict())
        for name, training in self._trainings().items():
            record.put(name, training.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        if not self._rollouts.restore(record):
            return False
        self.steps, self.updates, self._episodes = record.facts["counts"]
        self._replay.restore(
            **{name: record.group(f"replay/{name}") for name in self._replay.state()}
        )
        self._learner.log_temperature.data.copy_(record.group("temperature")["log"])
        self._learner.policy_optimizer.load_state_dict(record.group("policy optimizer"))
        for name, training in self._trainings().items():
            training.load_state_dict(record.group(name))
        return True

    def _warn_of_memory(self, budget: int) -> None:
        """No refusal, since the system may swap, and a run may be stopped long before that."""
        frame, limit = self._replay.frame_bytes, limits.memory_limit()
        if 2 * (full := frame * min(budget, self._settings.capacity)) > limit:
            mention(
                f"SAC's replay will grow to {full / 1e9:,.1f} GB in each worker, and a checkpoint "
                f"copies it, but a process can have {limit / 1e9:,.1f} GB. With one worker, "
                f"--learner sac:capacity={limit // (4 * frame)} leaves half of that free."
            )

    def _owed(self) -> int:
        warm_up, later = self._settings.warm_up, self.steps - self._settings.warm_up
        due = 0 if later < 0 else warm_up + int(later * self._settings.updates_per_step)
        return due - self.updates

    @torch.no_grad()
    def _collect(self) -> None:
        rollouts, actor = self._rollouts, self._actor
        current = as_batch(self._replay.current(), self._device)
        if isinstance(actor.scaler, Standardize):
            actor.scaler.update(current)
        seen = self._filtered(current)
        if self.steps < self._settings.warm_up:
            drawn = 2 * torch.rand(len(seen), actor.actions, device=self._device) - 1
        else:
            drawn = self._runner.explore(seen)
        step = rollouts.step(actor.within_bounds(drawn).cpu().numpy())
        for slot, (action, shown) in enumerate(
            zip(drawn.cpu().numpy(), self._stored(), strict=True)
        ):
            self._replay.add(slot, action, step.rewards[slot], shown, step.terminated[slot])
            if step.terminated[slot] or step.truncated[slot]:
                rollouts.reset(slot, self._next_seed())
                self._replay.begin(slot, self._stored()[slot])
        self.steps += len(seen)

    def _next_seed(self) -> int:
        self._episodes += 1
        return derive(self._seed, "training episode", self._episodes)

    @torch.no_grad()
    def _stored(self) -> Array:
        """What the replay buffer keeps of the present observations."""
        if self._recognition.frozen:
            return self._rollouts.features().cpu().numpy()
        shown = self._rollouts.observations
        return np.array(shown, np.uint8 if shown[0].dtype == np.uint8 else np.float32)

    @torch.no_grad()
    def _filtered(self, stored: Tensor) -> Tensor:
        """What the trained encoder takes, from what the replay buffer keeps."""
        first = self._actor.scaler if self._recognition.frozen else self._recognition.prefilters
        filtered: Tensor = first(stored)
        return filtered

    def _sample(self, size: int) -> Batch:
        batch = self._replay.sample(size, self._device)
        return batch._replace(
            observations=self._filtered(batch.observations),
            next_observations=self._filtered(batch.next_observations),
        )

    def _trainings(self) -> dict[str, nn.Module]:
        explorer = {"explorer": self._learner.explorer} if self._learner.explorer else {}
        others = enumerate(self._learner.isolated.values())
        isolated = {f"isolated{i}": each for i, each in others}
        return {"value": self._learner.value, **explorer, **isolated}
