"""Double Q-learning with n-step returns, for a `Discrete` head on a frozen ρ.

It explores by holding random actions for a while (εz-greedy; Dabney et al., 2021), which finds
rewards that lie a long push away, as PPO's dithering does not.
"""

import functools

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Decision, as_batch
from regret._agent.by_hand import Layer, view
from regret._agent.chain import numpy_forward
from regret._agent.layers import Standardize
from regret._base.progress import Progress
from regret._base.record import Record
from regret._base.seeding import generator
from regret._base.types import Array, Flags, Floats
from regret._learning.adam import Group
from regret._learning.by_hand.losses import Accelerated
from regret._learning.fit import Budget, Curve, fit
from regret._learning.learner import Head, HeadShape
from regret._learning.losses import double_q_target, td_loss
from regret._learning.sac.update import flushed_denormals
from regret._learning.weights import FlatWeights
from regret._values.evaluator import Evaluator
from regret._values.rollouts import Rollouts
from regret.objectives._targets import target_copy

_ENVS, _STRETCH, _UPDATES = 16, 32, 32  # Each advance: steps of each environment, then updates.
_HIDDEN, _BATCH, _RATE, _MAX_GRAD_NORM = 128, 128, 2e-3, 10.0
_LOOKAHEAD, _DISCOUNT = 5, 0.99
_WARM_UP, _EXPLORING, _LEAST_EPSILON, _LONGEST_HOLD = 2048, 0.3, 0.02, 100
_CAPACITY, _MOST_BYTES = 200_000, 2**28

Transitions = dict[str, Tensor]


class Greedy(Decision):
    """It takes the action of the highest value, whichever action mode is asked for."""

    def probabilities(self, features: Tensor, *, greedy: bool, mask: Flags | None = None) -> Tensor:
        return super().probabilities(features, greedy=True, mask=mask)


class _Dueling(nn.Module):
    """Q = V + A − mean A (Wang et al., 2016), from V and the advantages side by side."""

    def forward(self, outputs: Tensor) -> Tensor:
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return advantages + (value - advantages.mean(-1, keepdim=True))

    def _by_hand(self) -> Layer:
        return _DuelingByHand()


class _DuelingByHand(Layer):
    def forward(self, inputs: Floats) -> Floats:
        return inputs @ _dueling_matrix(inputs.shape[1] - 1)

    def backward(self, gradient: Floats) -> Floats:
        return gradient @ _dueling_matrix(gradient.shape[1]).T


@functools.cache
def _dueling_matrix(actions: int) -> Floats:
    return view(_Dueling()(torch.eye(1 + actions)))


def q_head(candidate: str, shape: HeadShape) -> Head:
    """A new head for `train_q_head`, or to load one into."""
    assert shape.actions.count is not None
    layers = nn.Sequential(
        scaler := Standardize(shape.width),
        *(nn.Linear(shape.width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()),
        *(nn.Linear(_HIDDEN, 1 + shape.actions.count), _Dueling()),
    )
    return Head(candidate, Greedy(layers, q_values=True), scalers=[scaler])


def train_q_head(head: Head, evaluator: Evaluator, budget: Budget, progress: Progress) -> Curve:
    trainer = QTrainer(head.to(evaluator.evaluation.task.device), evaluator)
    return fit(trainer, head.decision, head.decision, evaluator, budget, progress)


class QTrainer:
    """Its environments close with the evaluator."""

    def __init__(self, head: Head, evaluator: Evaluator) -> None:
        task, layers = evaluator.evaluation.task, head.decision.head
        assert isinstance(layers, nn.Sequential)
        self.steps, self._device = 0, task.device
        self._discount = task.discount if task.discount < 1 else _DISCOUNT
        self._rng = generator(task.seed, head.candidate)
        envs = evaluator.enter_context(task.open(_ENVS, evaluator.recognition.wrap))
        seeds = [self._seed() for _ in envs]
        self._rollouts = Rollouts(envs, seeds, evaluator.recognition, task.device)
        (self._scaler,), self._layers = head.scalers, layers[1:]
        self._target = target_copy(self._layers)
        self._weights = FlatWeights(list(self._layers.parameters()))
        self._online = Accelerated(self._scaler, self._layers)
        self._lagging = Accelerated(self._scaler, self._target)
        self._adam = Group([self._weights.flat], _RATE)
        self._held, self._left = np.zeros((2, _ENVS), np.intp)  # Random actions, and for how long.
        self._replay: Transitions = {}
        fitting = _MOST_BYTES // (8 * len(self._scaler.mean))  # Two rows of features each.
        self._capacity = min(_CAPACITY, max(fitting, _ENVS * _STRETCH))
        self._largest_reward = 0.0

    def advance(self, budget: int) -> None:
        falling = 1 - self.steps / (_EXPLORING * budget)
        epsilon = 1.0 if self.steps < _WARM_UP else max(falling**3, _LEAST_EPSILON)
        with torch.no_grad(), numpy_forward(self._rollouts.recognition):
            self._store(self._collect(epsilon))
        self._adam.rate = _RATE * (1 - self.steps / budget)
        self.steps += _ENVS * _STRETCH
        if self.steps >= min(_WARM_UP, budget // 4):
            with flushed_denormals(), np.errstate(all="ignore"):
                self._learn()

    def state(self) -> Record:
        record = self._rollouts.state()
        record.facts |= {"steps": self.steps, "rng": self._rng.bit_generator.state}
        record.facts["holds"] = [self._held.tolist(), self._left.tolist()]
        record.facts["largest reward"] = self._largest_reward
        record.put("adam", self._adam.state_dict())
        record.put("target", self._target.state_dict())
        record.put("replay", {name: rows[: self.steps] for name, rows in self._replay.items()})
        return record

    def restore(self, record: Record) -> bool:
        self._store(record.group("replay"))
        self.steps, self._rng.bit_generator.state = record.facts["steps"], record.facts["rng"]
        self._held, self._left = np.array(record.facts["holds"])
        self._largest_reward = record.facts["largest reward"]
        self._adam.load_state_dict(record.group("adam"))
        self._target.load_state_dict(record.group("target"))
        return self._rollouts.restore(record)

    def _collect(self, epsilon: float) -> Transitions:
        """One stretch, as transitions that look a few steps ahead within it."""
        rollouts, steps = self._rollouts, []
        for _ in range(_STRETCH):
            before = rollouts.features()
            step = rollouts.step(actions := self._act(before, epsilon))
            after, ends = rollouts.features(), step.terminated | step.truncated
            steps.append(
                (before, after, actions, self._allowed(), step.rewards, step.terminated, ends)
            )
            for slot in step.ended:
                rollouts.reset(slot, self._seed())
                self._left[slot] = 0
        befores, afters, taken, allowed, *outcomes = zip(*steps, strict=True)
        rewards, terminated, ended = map(np.array, outcomes)
        returns, discounts, last = lookahead(rewards, terminated, ended, self._discount)
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))
        self._scaler.update(features := torch.cat(befores))
        return {
            "features": features,
            "actions": torch.from_numpy(np.concatenate(taken)),
            "returns": as_batch(returns),
            "discounts": as_batch(discounts),
            "later": torch.cat(afters)[last],
            "allowed": torch.from_numpy(np.concatenate(allowed)[last]),
        }

    def _act(self, features: Tensor, epsilon: float) -> Array:
        rng, allowed = self._rng, self._allowed()
        values = self._online(features).cpu().numpy()
        self._left *= allowed[np.arange(_ENVS), self._held]  # A hold ends once it is forbidden.
        if (starts := (self._left == 0) & (rng.random(_ENVS) < epsilon)).any():
            self._held[starts] = (rng.random(allowed.shape) + allowed).argmax(-1)[starts]
            self._left[starts] = rng.zipf(2, _ENVS).clip(max=_LONGEST_HOLD)[starts]
        actions = np.where(self._left, self._held, np.where(allowed, values, -np.inf).argmax(-1))
        self._left -= self._left > 0
        return actions

    def _allowed(self) -> Flags:
        masks = self._rollouts.masks()
        return np.ones((_ENVS, self._rollouts.actions.outputs), bool) if masks is None else masks

    def _store(self, transitions: Transitions) -> None:
        for name, rows in transitions.items():
            if name not in self._replay:
                self._replay[name] = rows.new_empty(
                    self._capacity, *rows.shape[1:], device=self._device
                )
            places = (self.steps + np.arange(len(rows))) % self._capacity
            self._replay[name][places] = rows.to(self._device)

    def _learn(self) -> None:
        """The target network stands still for these updates, so their TD targets come first."""
        drawn = self._rng.integers(min(self.steps, self._capacity), size=(_UPDATES, _BATCH))
        draws = torch.from_numpy(drawn).to(self._device)
        td_targets = [self._td_targets(rows) for rows in draws]
        self._target.load_state_dict(self._layers.state_dict())
        for rows, td_target in zip(draws, td_targets, strict=True):
            self._weights.clear_gradient()
            features, actions = self._recalled(rows, "features", "actions")
            self._online.backward(td_loss, features, actions, td_target)
            self._weights.clip_gradient(_MAX_GRAD_NORM)
            self._adam.step([self._weights.gradient])

    def _td_targets(self, rows: Tensor) -> Tensor:
        returns, discounts, later, allowed = self._recalled(
            rows, "returns", "discounts", "later", "allowed"
        )
        scaled = returns / (10 * self._largest_reward or 1)
        return double_q_target(
            scaled, discounts, self._online(later), self._lagging(later), allowed
        )

    def _recalled(self, rows: Tensor, *names: str) -> list[Tensor]:
        return [self._replay[name].index_select(0, rows) for name in names]

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def lookahead(
    rewards: Array, terminated: Flags, ended: Flags, discount: float, steps: int = _LOOKAHEAD
) -> tuple[Array, Array, Array]:
    """For [T, N] steps: Σ γᵏ r, the weight of the value after them, and the last one's flat index.

    Each sum stops early at the end of its episode, or of the T steps.
    """
    length, count = rewards.shape
    stops = ended.ravel() | (np.arange(rewards.size) >= (length - 1) * count)
    last = np.arange(rewards.size)
    returns, weights = rewards.ravel().astype(float), np.full(rewards.size, discount)
    for _ in range(steps - 1):
        going = ~stops[last]
        last[going] += count
        returns[going] += weights[going] * rewards.ravel()[last[going]]
        weights[going] *= discount
    return returns, weights * ~terminated.ravel()[last], last
