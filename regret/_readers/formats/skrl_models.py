"""skrl's models, live agents and checkpoints."""

import copy
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._base.types import Json
from regret._readers import files, statistics, weights
from regret._readers.copies import own_copy
from regret._readers.frames import Arranged
from regret._readers.given import Given
from regret._readers.layers import FixedScaler, gaussian, log
from regret._readers.policy import Policy
from regret._readers.request import Request
from regret._spaces.layout import Layout

_ACTORS = ("policy", "q_network")
_SPREAD = ("clip_actions", "clip_log_std", "min_log_std", "max_log_std")
_POSITIONAL = {
    "Model": ("observation_space", "action_space", "device"),
    "CategoricalMixin": ("unnormalized_log_prob", "role"),
    "MultiCategoricalMixin": ("unnormalized_log_prob", "reduction", "role"),
    "DeterministicMixin": ("clip_actions", "role"),
    "GaussianMixin": (*_SPREAD, "reduction", "role"),
    "MultivariateGaussianMixin": (*_SPREAD, "role"),
}
"""The order of the arguments in skrl 1, which skrl 2 takes by name only."""
_PREFIXES = {"GaussianMixin": "_g", "MultivariateGaussianMixin": "_mg"}
_PREFIXES |= {"CategoricalMixin": "_c", "MultiCategoricalMixin": "_mc"}
_EPSILON, _CLIP = 1e-8, 5.0  # RunningStandardScaler's defaults, which checkpoints leave out.


def claims(given: Given) -> bool:
    return given.derives_from("skrl.agents.torch.base", "skrl.models.torch.base")


def read(given: Given, request: Request) -> Policy:
    source: Any = given.value
    live = None
    if isinstance(source, nn.Module):
        policy = weights.filled(source, request, given.label, search=False)
    else:
        policy = weights.filled(_actor_of(source), request, given.label, search=False)
        policy.algorithm = type(source).__name__
        live = source.checkpoint_modules.get("observation_preprocessor")
    scaler = None if request.obs_stats is not None else _scaler(policy.model, live, request)
    return _complete(policy, scaler, request)


@contextmanager
def first_versions_arguments() -> Iterator[None]:
    """For the length of a constructor's call, let skrl's classes take arguments by position."""

    def by_position(init: Callable[..., None], names: tuple[str, ...]) -> Callable[..., None]:
        return lambda self, *values, **named: init(
            self, **dict(zip(names, values, strict=False)), **named
        )

    library = sys.modules.get("skrl.models.torch")
    with ExitStack() as patches:
        for name, names in _POSITIONAL.items() if library else ():
            kind = getattr(library, name)
            patches.enter_context(
                mock.patch.object(kind, "__init__", by_position(kind.__init__, names))
            )
        yield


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


def _scaler(model: nn.Module, live: Any, request: Request) -> nn.Module | None:
    """With the statistics that were saved with the weights, and a live scaler's settings."""
    saved = _saved_statistics(model, request)
    if live is not None and type(live).__name__ != "RunningStandardScaler":
        own: nn.Module = own_copy(live)
        own.load_state_dict(saved or own.state_dict())
        return own
    if saved is None and live is not None:
        saved = live.state_dict()
        if request.weights is not None and _is_unused(saved):
            raise InputError(
                "The agent has an observation preprocessor, but its statistics are not with the "
                "weights. Load the whole checkpoint, or pass them as --obs-stats."
            )
    if saved is None:
        return None
    if not {"running_mean", "running_variance"} <= saved.keys():
        raise InputError(
            "The checkpoint's observation preprocessor is not a RunningStandardScaler, so it "
            "cannot be rebuilt. Load the agent with skrl and pass it in Python."
        )
    epsilon, clip = (_EPSILON, _CLIP) if live is None else (live.epsilon, live.clip_threshold)
    mean, variance = (saved[key].cpu().float() for key in ("running_mean", "running_variance"))
    return FixedScaler(mean, variance.sqrt() + epsilon, clip)


def _saved_statistics(model: nn.Module, request: Request) -> Any:
    """Version 1 calls it the state preprocessor, which in version 2 is the critic's."""
    saved = _saved("observation_preprocessor", request)
    if saved is None and getattr(model, "state_space", None) is None:
        saved = _saved("state_preprocessor", request)
        return None if saved is None or _is_unused(saved) else saved
    return saved


def _saved(name: str, request: Request) -> Any:
    """In the checkpoint, or in the file that `store_separately` wrote beside the policy's."""
    if is_checkpoint(checkpoint := request.checkpoint):
        assert isinstance(checkpoint, Mapping)
        return checkpoint.get(name)
    if not isinstance(request.weights, str | os.PathLike):
        return None
    path = Path(request.weights).expanduser()
    sibling = path.with_name(re.sub("|".join(_ACTORS), name, path.name, count=1))
    if sibling != path and sibling.is_file():
        return files.read_checkpoint(sibling, trust_pickle=request.trust_pickle)
    if other := next(iter(sorted(path.parent.glob(f"*{name}*.pt"))), None):
        raise InputError(
            f"{other.name} lies beside {path.name}, but no preprocessor was saved under that "
            "file's name. Restore the names that skrl gave them, as in policy_1000.pt and "
            f"{name}_1000.pt. If the agent has no statistics, pass --obs-stats none."
        )
    return None


def _is_unused(saved: Json) -> bool:
    return bool(saved.get("current_count", 0) == 1 and not saved["running_mean"].any())


def _complete(policy: Policy, scaler: nn.Module | None, request: Request) -> Policy:
    model: Any = policy.model
    if model.get_specification().get("rnn"):
        raise InputError(
            f"{policy.label} is a recurrent skrl model. Wrap its recurrent layer in "
            "regret.Recurrent, and pass that with the head to regret.Agent(encoder, head)."
        )
    seen = model.observation_space
    steps: list[nn.Module] = [policy.scaler, _Rows()]
    policy.preprocessing.append("Observations are flattened.")
    if scaler is not None:
        steps.append(scaler)
        policy.preprocessing.append(
            statistics.sentence(scaler)
            if isinstance(scaler, FixedScaler)
            else f"Observations pass through {type(scaler).__name__}."
        )
    policy.kind, policy.forward = "skrl", _output
    policy.scaler = nn.Sequential(*steps)
    policy.reference = lambda observations: _own_actions(model, policy.prepare(observations))
    if isinstance(seen, spaces.Box):
        policy.stand_in = lambda count: torch.rand(count, *seen.shape)
    elif isinstance(seen, spaces.Dict) and request.layout is not None:
        policy.prefilters.append(Arranged(_sorted_layout(seen, policy.label)))
    policy.masks = False
    if _is_gaussian(model):
        policy.actions = "greedy"  # skrl evaluates a Gaussian's mean, but samples a categorical.
        policy.forward, policy.decide = _mean_and_spread, gaussian()
        _share_constant_spread(policy, request)
    else:
        discrete = isinstance(model.action_space, spaces.Discrete)
        q_values = discrete and _prefix(model) == "_d"
        policy.decide = partial(Decision, q_values=q_values)
    return policy


def _sorted_layout(seen: spaces.Dict, label: str) -> Layout:
    """skrl joins a dictionary's entries in the order of their keys."""
    if not all(isinstance(part, spaces.Box) for part in seen.values()):
        raise InputError(
            f"{label} observes {seen}, but only an skrl model's dictionaries of Box entries are "
            "read. Flatten the observations in a function of your own, named as file.py:factory."
        )
    return Layout.of(spaces.Dict(sorted(seen.items())), flat=True)


class _Rows(nn.Module):
    def forward(self, observations: Tensor) -> Tensor:
        return observations.reshape(len(observations), -1)


def _inputs(observations: Tensor) -> dict[str, Tensor]:
    """Models written for version 1 read "states"."""
    return {"observations": observations, "states": observations}


def _prefix(model: nn.Module) -> str:
    """That of the private attributes in which its acting mixin keeps its settings."""
    names = [kind.__name__ for kind in type(model).__mro__]
    # A model that is also the critic has DeterministicMixin for that.
    return next((prefix for mixin, prefix in _PREFIXES.items() if mixin in names), "_d")


def _is_gaussian(model: nn.Module) -> bool:
    return _prefix(model) in ("_g", "_mg")


def _setting(model: nn.Module, name: str) -> Any:
    try:
        return getattr(model, f"{_prefix(model)}_{name}")
    except AttributeError as error:
        raise InputError(
            f"This skrl model does not keep its setting {name} where skrl 2.1 does. Call its "
            "mixin's constructor, use that version, or build regret.Agent(encoder, head)."
        ) from error


def _computed(model: Any, inputs: Mapping[str, Tensor], role: str) -> tuple[Tensor, Json]:
    """What `compute` gives in skrl 2, where the spread has moved into the dictionary."""
    output, *spread, others = type(model).compute(model, inputs, role)
    if spread and _is_gaussian(model):
        # skrl 1's multivariate Gaussian took its variance for its standard deviation.
        others = {**others, "log_std": spread[0], "squared": _prefix(model) == "_mg"}
    return output, others


def _own_actions(model: Any, observations: Tensor) -> object:
    try:
        return model.act(_inputs(observations), role="policy")[0]
    except (TypeError, ValueError):  # It was written for skrl 1.
        acting = copy.copy(model)
        vars(acting)["compute"] = partial(_computed, model)
        mixins = [kind for kind in type(model).__mro__ if kind.__name__.endswith("Mixin")]
        # A model that is also the critic has DeterministicMixin for that.
        mixin: Any = min(mixins, key=lambda kind: kind.__name__ == "DeterministicMixin")
        return mixin.act(acting, _inputs(observations), role="policy")[0]


def _output(model: nn.Module, observations: Tensor) -> Tensor:
    output = _computed(model, _inputs(observations), "policy")[0]
    if _is_gaussian(model):
        return _clipped(model, output)
    is_logits = _prefix(model) == "_d" or _setting(model, "unnormalized_log_prob")
    return output if is_logits else log(output)


def _clipped(model: nn.Module, mean: Tensor) -> Tensor:
    if not _setting(model, "clip_mean_actions"):
        return mean
    return mean.clamp(_setting(model, "min_actions"), _setting(model, "max_actions"))


def _mean_and_spread(model: nn.Module, observations: Tensor) -> Tensor:
    mean, outputs = _computed(model, _inputs(observations), "policy")
    log_std = outputs["log_std"]
    if _setting(model, "clip_log_std"):
        log_std = log_std.clamp(_setting(model, "min_log_std"), _setting(model, "max_log_std"))
    log_std = 2 * log_std if outputs.get("squared") else log_std
    return torch.cat([_clipped(model, mean), log_std.expand_as(mean)], -1)


def _share_constant_spread(policy: Policy, request: Request) -> None:
    """The usual Gaussian model has one spread for all observations, which `Decision` holds."""
    if (example := policy.example(request)) is None:
        return
    try:
        log_std = _mean_and_spread(policy.model, example).chunk(2, -1)[1]
    except Exception as error:
        raise policy.cannot_run(example, error) from error
    if (log_std == log_std[0]).all():
        policy.forward, policy.decide = _output, partial(Decision, log_std=log_std[0])
