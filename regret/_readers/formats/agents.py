"""A `regret.Agent`, which comes already cut but can be cut again."""

from functools import partial

import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision
from regret._base.errors import InputError
from regret._readers import weights
from regret._readers.given import Given
from regret._readers.layers import Gaussian
from regret._readers.policy import Policy, own_copy
from regret._readers.request import Request


def claims(given: Given) -> bool:
    return isinstance(given.value, Agent)


def read(given: Given, request: Request) -> Policy:
    agent, label = given.value, given.label
    if request.obs_stats is not None:
        raise InputError(f"{label} brings its own preprocessing, so leave out --obs-stats.")
    assert isinstance(agent, Agent)
    if request.weights is not None:
        agent = weights.filled_copy(agent, request)
    copied = own_copy(agent)
    recognition, decision = copied.recognition, copied.decision
    policy = Policy(
        kind="regret agent",
        model=recognition.encoder,
        prefilters=list(recognition.prefilters),
        scaler=recognition.scaler,
        given=agent,
        opaque=recognition.recurrent,
        label=agent._origin.get("label", label),
        preprocessing=list(agent._origin.get("preprocessing", ())),
    )
    if decision is not None:
        head = decision.head.body if isinstance(decision.head, Gaussian) else decision.head
        policy.model = nn.ModuleDict({"encoder": recognition.encoder, "head": head})
        policy.entry, policy.decide = _both_halves, partial(_with_head, decision)
        policy.reference = copied
    return policy


def _both_halves(model: nn.Module, inputs: Tensor) -> object:
    features = model.get_submodule("encoder")(inputs)
    if isinstance(features, torch.distributions.Distribution):
        features = features.sample()
    rows = features if features.ndim == 2 else features.reshape(len(features), -1)
    return model.get_submodule("head")(rows)


def _with_head(decision: Decision, head: nn.Module) -> Decision:
    if isinstance(decision.head, Gaussian):
        head = Gaussian(head, decision.head.bounds)
    elif hasattr(decision.head, "sample"):
        raise InputError(
            "The head samples by its own code, which another cut would lose. Leave out --cut."
        )
    return Decision(
        head,
        log_std=decision.log_std,
        q_values=decision.q_values,
        random_actions=decision.random_actions,
    )
