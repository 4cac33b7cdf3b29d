"""skrl's models, live agents and checkpoints."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._readers import statistics, weights
from regret._readers.given import Given
from regret._readers.layers import Standardize, gaussian
from regret._readers.policy import Policy, own_copy
from regret._readers.request import Request

_ACTORS = ("policy", "q_network")
_EPSILON, _CLIP = 1e-8, 5.0  # RunningStandardScaler's defaults, which checkpoints leave out.


def claims(given: Given) -> bool:
    return given.derives_from("skrl.agents.torch.base", "skrl.models.torch.base")


def read(given: Given, request: Request) -> Policy:
    source = given.value
    if isinstance(source, nn.Module):
        policy = weights.filled(source, request, given.label)
        return _complete(policy, _saved_scaler(request.checkpoint, source), request)
    policy = weights.filled(_actor_of(source), request, given.label)
    policy.algorithm = type(source).__name__
    scaler = _saved_scaler(request.checkpoint, policy.model) or _live_scaler(source)
    return _complete(policy, scaler, request)


def is_checkpoint(saved: object) -> bool:
    return isinstance(saved, Mapping) and any(
        isinstance(saved.get(key), Mapping) for key in _ACTORS
    )


def _actor_of(agent: Any) -> nn.Module:
    """The model of a live agent that chooses the actions."""
    for role in _ACTORS:
        if isinstance(model := agent.models.get(role), nn.Module):
            return model
    raise InputError(f"The skrl agent has no model named {' or '.join(_ACTORS)}.")


def _live_scaler(agent: Any) -> nn.Module | None:
    scaler = agent.checkpoint_modules.get("observation_preprocessor")
    if scaler is None or type(scaler).__name__ != "RunningStandardScaler":
        return None if scaler is None else own_copy(scaler)
    return _standardize(scaler.state_dict(), scaler.epsilon, scaler.clip_threshold)


def _saved_scaler(checkpoint: object, model: nn.Module) -> nn.Module | None:
    """The scaler in a checkpoint. Version 1 calls it the state preprocessor."""
    if not isinstance(checkpoint, Mapping):
        return None
    saved = checkpoint.get("observation_preprocessor")
    if saved is None and getattr(model, "state_space", None) is None:
        saved = checkpoint.get("state_preprocessor")
        if saved is not None and saved.get("current_count", 0) == 1:  # It never saw an observation.
            saved = None
    if saved is None:
        return None
    if not {"running_mean", "running_variance"} <= saved.keys():
        raise InputError(
            "The checkpoint's observation preprocessor is not a RunningStandardScaler, so it "
            "cannot be rebuilt. Load the agent with skrl and pass it in Python."
        )
    return _standardize(saved, _EPSILON, _CLIP)


def _complete(policy: Policy, scaler: nn.Module | None, request: Request) -> Policy:
    """Describe a policy whose model is skrl's."""
    model: Any = policy.model
    if model.get_specification().get("rnn"):
        raise InputError(
            f"{policy.label} is a recurrent skrl model. Wrap its recurrent layer in "
            "regret.Recurrent, and pass that with the head to regret.Agent(encoder, head)."
        )
    seen = model.observation_space
    steps: list[nn.Module] = [policy.scaler, _Rows()]
    policy.preprocessing.append("Observations are flattened.")
    if scaler is not None and request.obs_stats is None:
        steps.append(scaler)
        policy.preprocessing.append(
            statistics.sentence(scaler)
            if isinstance(scaler, Standardize)
            else f"Observations pass through {type(scaler).__name__}."
        )
    policy.kind, policy.entry = "skrl", _output
    policy.scaler = nn.Sequential(*steps)
    policy.reference = lambda observations: model.act(
        _inputs(policy.prepare(observations)), role="policy"
    )[0]
    if isinstance(seen, spaces.Box):
        policy.stand_in = lambda count: torch.rand(count, *seen.shape)
    if hasattr(model, "_g_clip_log_std"):
        policy.entry, policy.decide = _mean_and_spread, gaussian()
        _share_constant_spread(policy, request)
    else:
        discrete = isinstance(model.action_space, spaces.Discrete)
        q_values = discrete and not hasattr(model, "_c_unnormalized_log_prob")
        policy.decide = partial(Decision, q_values=q_values)
    return policy


class _Rows(nn.Module):
    def forward(self, observations: Tensor) -> Tensor:
        return observations.reshape(len(observations), -1)


def _standardize(saved: Mapping[str, Tensor], epsilon: float, clip: float) -> Standardize:
    mean, variance = (saved[key].cpu().float() for key in ("running_mean", "running_variance"))
    return Standardize(mean, variance.sqrt() + epsilon, clip)


def _inputs(observations: Tensor) -> dict[str, Tensor]:
    """Models written for version 1 read "states"."""
    return {"observations": observations, "states": observations}


def _output(model: Any, observations: Tensor) -> Tensor:
    output: Tensor = model.compute(_inputs(observations), "policy")[0]
    if not getattr(model, "_c_unnormalized_log_prob", True):
        return output.clamp(min=torch.finfo(torch.float32).tiny).log()
    return output


def _mean_and_spread(model: Any, observations: Tensor) -> Tensor:
    mean, outputs = model.compute(_inputs(observations), "policy")
    log_std = outputs["log_std"]
    if model._g_clip_log_std:
        log_std = log_std.clamp(model._g_min_log_std, model._g_max_log_std)
    return torch.cat([mean, log_std.expand_as(mean)], -1)


def _share_constant_spread(policy: Policy, request: Request) -> None:
    """The usual Gaussian model has one spread for all observations, which `Decision` holds."""
    if (example := policy.example(request)) is None:
        return
    try:
        log_std = _mean_and_spread(policy.model, example).chunk(2, -1)[1]
    except Exception as error:
        raise policy.cannot_run(example, error) from error
    if (log_std == log_std[0]).all():
        policy.entry, policy.decide = _output, partial(Decision, log_std=log_std[0])
