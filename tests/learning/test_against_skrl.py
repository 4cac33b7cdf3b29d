"""The fast update against skrl's own, on the same rollout and the same weights."""

import copy
from functools import partial

import pytest
import torch
from learning.toys import SPACES, Match

from regret._base.settings import PPO, SkrlPPO
from regret._learning.learners import learner_of
from regret._method.planning.plan import plans
from regret._method.planning.probed import EnvCache
from regret._values.evaluator import Evaluator

PLACES = EnvCache()
KINDS = [
    pytest.param(partial(Match, name, masked), False, "constant", id=f"{name}, {masked=}")
    for name in SPACES
    for masked in (False, True)
    if not (masked and "Box" in name)
]


def flat(tensors):
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def trainer(settings, plan, agent, evaluator):
    learner = learner_of(settings)
    if agent.recognition.frozen:
        return learner.head_trainer(plan.heads.continued("paper", agent), evaluator)
    return learner.agent_trainer(agent, plan.blueprint.value, evaluator)[0]


@pytest.mark.parametrize(
    ("env", "frozen", "schedule"),
    [
        ("KeyDoorTrain", False, "constant"),
        ("KeyDoorTrain", True, "constant"),
        ("CartPole-v1", False, "kl"),
        *KINDS,
    ],
)
@pytest.mark.parametrize("in_numpy", ["ours", "skrl's"])
def test_every_gradient_of_an_update_equals_skrls(env, frozen, schedule, in_numpy, monkeypatch):
    """One side may use NumPy, and the other is all torch, as on a GPU."""
    (plan,) = plans({"train": env, "seeds": 1}, PLACES)
    settings = {"envs": 16, "rollout": 128 if env == "KeyDoorTrain" else 32, "schedule": schedule}
    settings |= {"epochs": 4, "minibatches": 1, "clip": 0.01}
    torch.manual_seed(0)
    agent = plan.blueprint.value.build()
    if frozen:
        agent.recognition.freeze()
    twin, evaluation = (
        copy.deepcopy(agent),
        plan.train.evaluation(0, 8, greedy=False, device="cpu").value,
    )
    with (
        Evaluator(evaluation, agent.recognition) as evaluator,
        Evaluator(evaluation, twin.recognition) as other,
    ):
        ours = trainer(PPO(**settings), plan, agent, evaluator)
        stock = trainer(SkrlPPO(**settings), plan, twin, other)
        rollout = ours.collector.collect(settings["rollout"])
    assert rollout.ended.any()
    assert rollout.rewards.any()
    ours.network.critic.scale.count += 1  # Where skrl's scaler starts.

    steps, step, theirs = [], ours.adam.step, stock.network.parameters()

    def recorded(gradients):
        step(gradients)
        steps.append((flat(gradients), ours.weights.flat.clone()))

    def compare(*_):
        gradient, weights = steps.pop(0)
        expected = flat(weight.grad for weight in theirs)
        # skrl's value scaler divides variances by n − 1, which is up to 0.1% of a difference.
        assert (gradient - expected).norm() < 0.002 * expected.norm()
        assert (weights - flat(theirs)).abs().mean() < 1e-6
        # Else rounding would in time put the two on different sides of a kink.
        for weight, part in zip(theirs, weights.split([w.numel() for w in theirs]), strict=True):
            weight.data.copy_(part.view_as(weight))

    monkeypatch.setattr(ours.adam, "step", recorded)
    stock.agent.optimizer.register_step_post_hook(compare)
    plain = stock if in_numpy == "ours" else ours
    object.__setattr__(plain.network, "by_hand", lambda rollout: None)
    ours.update(rollout)
    assert len(steps) == settings["epochs"]
    stock.update(rollout)
    assert not steps
    assert ours.rate == stock.rate
    assert (ours.rate != ours.settings.learning_rate) == (schedule == "kl")
