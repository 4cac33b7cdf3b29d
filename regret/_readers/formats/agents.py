"""A `regret.Agent`, which comes already cut but can be cut again."""

from dataclasses import replace
from functools import partial

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Agent, Decision, Recognition
from regret._agent.recurrent import Recurrent
from regret._base.errors import InputError
from regret._base.modules import Function
from regret._readers import weights
from regret._readers.copies import is_plain, own_copy
from regret._readers.formats import conventions
from regret._readers.given import Given
from regret._readers.hidden_memory import refuse_hidden_memory
from regret._readers.layers import Gaussian, Log, are_probabilities
from regret._readers.policy import Policy
from regret._readers.request import Request


def claims(given: Given) -> bool:
    return isinstance(given.value, Agent)


def read(given: Given, request: Request) -> Policy:
    agent, label = given.value, given.label
    if request.obs_stats is not None:
        raise InputError(f"{label} brings its own preprocessing, so leave out --obs-stats.")
    assert isinstance(agent, Agent)
    copied = weights.filled_copy(agent, request)
    policy = _policy(copied, agent._origin.get("label", label))
    if _is_the_users(copied) and _mended(copied, policy, request):
        policy = replace(_policy(copied, policy.label), warnings=policy.warnings)
    elif request.weights is None and is_plain(agent) and not policy.warnings:
        policy.given = agent
        return policy
    policy.given = own_copy(copied)
    if policy.warnings:
        policy.given._origin = {**copied._origin, "warnings": policy.warnings}
    return policy


def _is_the_users(agent: Agent) -> bool:
    """Rather than one that regret trained, or has read before."""
    parts = (part for part in agent.recognition.encoder.modules() if type(part) is not Function)
    ours = (
        type(part).__module__.startswith("regret.") for part in parts if type(part) is not Recurrent
    )
    return not (agent._origin or any(ours))


def _mended(agent: Agent, policy: Policy, request: Request) -> bool:
    """Make the halves take and give what they must. Whether that changed anything."""
    recognition, decision = agent.recognition, agent.decision
    encoder = recognition.encoder
    alone = conventions.as_encoder(replace(policy, model=encoder), request)
    recognition.encoder = alone.recognition(alone.model).encoder
    if decision is not None and (example := policy.example(request)) is not None:
        act = nn.Sequential(Recognition(recognition.encoder), decision)
        refuse_hidden_memory(decision.head, act, example, policy.label)
    if decision is None or request.encoder_only or not _gives_probabilities(agent, policy, request):
        return recognition.encoder is not encoder
    decision.head = nn.Sequential(decision.head, Log())
    return True


def _gives_probabilities(agent: Agent, policy: Policy, request: Request) -> bool:
    decision = agent.decision
    if decision is None or decision.q_values or not isinstance(request.spaces[1], spaces.Discrete):
        return False
    try:
        example = policy.example(request)
        assert example is not None
        features = Recognition(agent.recognition.encoder)(example)
        # Made-up features too, since a head may only pass on a one-hot observation.
        return are_probabilities(decision(torch.cat([features, torch.randn_like(features)])))
    except Exception:  # The checks before a measurement say what is wrong with it.
        return False


def _policy(copied: Agent, label: str) -> Policy:
    recognition, decision = copied.recognition, copied.decision
    policy = Policy(
        kind="regret agent",
        model=recognition.encoder,
        prefilters=list(recognition.prefilters),
        scaler=recognition.scaler,
        opaque=recognition.recurrent,
        label=label,
        preprocessing=list(copied._origin.get("preprocessing", ())),
    )
    if decision is not None:
        head = decision.head.body if isinstance(decision.head, Gaussian) else decision.head
        policy.model = nn.ModuleDict({"encoder": recognition.encoder, "head": head})
        policy.forward, policy.decide = _both_halves, partial(_with_head, decision)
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
