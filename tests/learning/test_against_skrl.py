"""The tuned update against skrl's own, on the same rollout and the same weights."""

import copy
from contextlib import ExitStack

import pytest
import torch
from gymnasium import spaces
from skrl.agents.torch.ppo import PPO as SkrlPPO
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, GaussianMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.resources.schedulers.torch import KLAdaptiveLR

import regret
from regret._learning.learners import learner_of
from regret._method.places import Places
from regret._method.plan import plans
from regret._values.judge import Judge


def stock_model(network, rollout, actions):
    """Policy and value as skrl's users write them: the network runs on every sample."""
    continuous = isinstance(actions, spaces.Box)
    mixin = GaussianMixin if continuous else CategoricalMixin
    shape = rollout.inputs.shape[1:]

    class Shared(mixin, DeterministicMixin, Model):
        def __init__(self):
            Model.__init__(
                self, observation_space=shape.numel(), action_space=actions, device="cpu"
            )
            mixin.__init__(self, role="policy")
            DeterministicMixin.__init__(self, role="value")
            parts = torch.nn.ModuleList([network.body, network.decision, network.critic])
            self.body, self.decision, self.critic = copy.deepcopy(parts)

        def act(self, inputs, *, role=""):
            return (mixin if role == "policy" else DeterministicMixin).act(self, inputs, role=role)

        def compute(self, inputs, role=""):
            features = self.body(inputs["observations"].reshape(-1, *shape))
            if role == "value":
                return self.critic(features)[:, None], {}
            return self.decision(features), {"log_std": self.decision.log_std} if continuous else {}

    return Shared()


def stock_agent(model, rollout, settings):
    steps, envs = rollout.rows.shape
    agent = SkrlPPO(
        models={"policy": model, "value": model},
        memory=RandomMemory(memory_size=steps, num_envs=envs, device="cpu"),
        observation_space=model.observation_space,
        action_space=model.action_space,
        device="cpu",
        cfg={
            "learning_epochs": settings.epochs,
            "mini_batches": 1,
            "learning_rate": settings.learning_rate,
            "learning_rate_scheduler": KLAdaptiveLR if settings.schedule == "kl" else None,
            "ratio_clip": settings.clip,
            "entropy_loss_scale": settings.entropy_scale,
            "value_loss_scale": settings.value_scale,
            "value_clip": 0,
            "value_preprocessor": RunningStandardScaler,
            "value_preprocessor_kwargs": {"size": 1, "device": "cpu"},
            "time_limit_bootstrap": True,
            "experiment": {"write_interval": 0, "checkpoint_interval": 0},
        },
    )
    agent.init()
    agent.enable_training_mode(True)
    inputs = rollout.inputs.float().flatten(1)
    for t in range(steps):
        seen, taken = inputs[rollout.rows[t]], torch.tensor(rollout.actions[t]).reshape(envs, -1)
        with torch.no_grad():
            agent.act(seen, None, timestep=t, timesteps=steps)
            replayed = model.act({"observations": seen, "taken_actions": taken}, role="policy")
        agent._current_log_prob = replayed[1]["log_prob"]
        agent.record_transition(
            observations=seen,
            states=None,
            actions=taken,
            rewards=torch.tensor(rollout.rewards[t], dtype=torch.float32)[:, None],
            next_observations=inputs[rollout.next_rows[t]],
            next_states=None,
            terminated=torch.tensor(rollout.terminated[t])[:, None],
            truncated=torch.tensor(rollout.ended[t] & ~rollout.terminated[t])[:, None],
            infos={},
            timestep=t,
            timesteps=steps,
        )
    return agent


def flat(tensors):
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


@pytest.mark.parametrize(
    ("env", "frozen", "schedule"),
    [
        ("KeyDoorTrain", False, "constant"),
        ("KeyDoorTrain", True, "constant"),
        ("CartPole-v1", False, "kl"),
        ("Pendulum-v1", False, "constant"),
    ],
)
def test_every_gradient_of_an_update_equals_skrls(env, frozen, schedule, monkeypatch):
    settings = regret.PPO(
        envs=8, rollout=256, epochs=5, minibatches=1, clip=0.01, schedule=schedule
    )
    (plan,) = plans({"train": env, "learner": settings, "seeds": 1}, Places())
    torch.manual_seed(0)
    agent, learner = plan.blueprint.value.build(), learner_of(settings)
    with ExitStack() as stack:
        if frozen:
            agent.recognition.freeze()
        arena = plan.train.arena(0, 8, greedy=False, device="cpu").value
        judge = stack.enter_context(Judge(arena, agent.recognition))
        if frozen:
            ours = learner.head_trainer(plan.heads.continued("paper", agent), judge)
        else:
            ours, _ = learner.agent_trainer(agent, plan.blueprint.value, judge)
        rollout = ours.collector.collect(settings.rollout)
    assert rollout.ended.any()
    assert rollout.rewards.any()
    ours.network.critic.scale.count += 1  # Where skrl's scaler starts.
    model = stock_model(ours.network, rollout, plan.heads.actions.space)
    stock = stock_agent(model, rollout, settings)

    found, expected, step = [], [], ours.adam.step
    monkeypatch.setattr(
        ours.adam, "step", lambda adam: (found.append(ours.weights.gradient.clone()), step(adam))
    )
    stock.optimizer.register_step_pre_hook(
        lambda *_: expected.append(flat(weight.grad for weight in model.parameters()))
    )
    ours.update(rollout)
    stock.update(timestep=0, timesteps=1)

    assert len(found) == settings.epochs
    for gradient, theirs in zip(found, expected, strict=True):
        # skrl's value scaler divides variances by n − 1, which is 0.05% of a difference.
        assert (gradient - theirs).norm() < 0.005 * theirs.norm()
    assert (flat(ours.network.parameters()) - flat(model.parameters())).abs().mean() < 1e-5
    assert ours.rate == stock.optimizer.param_groups[0]["lr"]
