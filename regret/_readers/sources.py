"""Telling what kind of source the user gave."""

import dataclasses
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision
from regret._base.errors import InputError
from regret._base.modules import as_module
from regret._base.names import label_of, load_attribute, parse_call
from regret._readers import files
from regret._readers.formats import conventions, exported, hub, scripts, skrl_models
from regret._readers.formats.sb3 import reader as sb3
from regret._readers.formats.sb3 import zoo
from regret._readers.layers import Gaussian
from regret._readers.policy import Policy, own_copy
from regret._readers.request import Request
from regret._readers.statistics import read_statistics, sentence

_KINDS = (
    "Give a Stable-Baselines3 zip or RL Zoo folder, file.py:Class with --weights, a torch.export, "
    "TorchScript or ONNX file, or hf:NAME."
)


def read(source: Any, request: Request) -> Policy:
    """The policy in a path, a name or a live object."""
    if not isinstance(source, str | os.PathLike):
        return _from_object(source, request, label_of(source))
    name = str(source)
    path = Path(name).expanduser()
    if name.startswith("hf:"):
        return _plain(hub.from_hub(Path(name[3:]).expanduser().as_posix(), request), request)
    if ":" in name.removeprefix(path.drive) and not path.exists():
        return _from_name(name, request)
    if (path / "config.json").is_file() and not any(path.glob("*.zip")):
        return _plain(hub.from_hub(str(path), request), request)
    if not path.is_file() and not any(path.glob("*.zip")) and Path(f"{path}.zip").is_file():
        path = Path(f"{path}.zip")  # As SB3 adds the suffix itself.
    elif path.is_dir():
        path = zoo.model_in(path)
    return _from_file(files.existing_file(path), request)


def _from_name(name: str, request: Request) -> Policy:
    location, arguments = parse_call(name)
    found = load_attribute(location)
    label = Path(location).name
    if not scripts.is_factory(found, arguments):
        return _from_object(found, request, label)
    policy = _from_object(scripts.build(found, arguments, request, label), request, label)
    if (
        isinstance(found, type)
        and request.weights is None
        and any(True for _ in policy.model.parameters())
    ):
        policy.warnings.append(
            f"No --weights were given, so {label} is as its constructor left it."
        )
    return policy


def _from_file(path: Path, request: Request) -> Policy:
    start, members = files.first_bytes(path), set[str]()
    if path.suffix == ".py":
        raise InputError(f"{path} is a script. Name the class in it, as in {path}:Agent.")
    if start.startswith(files.ZIP):
        with files.archive(path, path) as archive:
            members = {member.rpartition("/")[2] for member in archive.namelist()}
    if {"data", "policy.pth"} <= members:
        _refuse_weights(request, path)
        return sb3.from_zip(path, request)
    if kind := _program_kind(path, members):
        return _plain(exported.from_file(path, kind, trust_pickle=request.trust_pickle), request)
    if files.is_safetensors(start):
        with files.reading(path, "a safetensors file"), safetensors.safe_open(path, "pt") as file:
            own = "regret" in (file.metadata() or {})
        if own and request.read_own is not None:
            return _from_object(request.read_own(path), request, path.stem)
    elif "data.pkl" not in members and not start.startswith(files.PICKLE):
        raise InputError(f"{path} is not an agent or an encoder of a known kind. {_KINDS}")
    saved = files.read_checkpoint(path, trust_pickle=request.trust_pickle)
    if not callable(saved):
        kind = "an skrl checkpoint, with" if skrl_models.is_checkpoint(saved) else "a file with"
        raise InputError(
            f"{path} is {kind} weights but not the network's code. Name the network's class and "
            f"pass the file beside it: file.py:Class --weights {path}"
        )
    return _from_object(saved, request, path.stem)


def _program_kind(path: Path, members: set[str]) -> str | None:
    if members & {"archive_format", "serialized_exported_program.json"}:
        return exported.EXPORT
    if "constants.pkl" in members:
        return exported.TORCHSCRIPT
    return exported.ONNX if path.suffix.lower() == ".onnx" else None


def _from_object(source: Any, request: Request, label: str) -> Policy:
    source = getattr(source, "_orig_mod", source)  # What torch.compile wrapped.
    libraries = {cls.__module__ for cls in type(source).__mro__}
    if libraries & {"stable_baselines3.common.base_class", "stable_baselines3.common.policies"}:
        _refuse_weights(request, label)
        return sb3.from_live(source, request)
    if isinstance(source, torch.jit.ScriptModule | torch.export.ExportedProgram):
        return _plain(exported.from_live(source), request)
    if isinstance(source, type):
        return _from_object(scripts.build(source, {}, request, label), request, label)
    if "skrl.agents.torch.base" in libraries:
        policy, checkpoint = _filled(skrl_models.actor_of(source), request, label)
        policy.algorithm = type(source).__name__
        scaler = skrl_models.saved_scaler(checkpoint, policy.model)
        return skrl_models.complete(policy, scaler or skrl_models.live_scaler(source), request)
    if not callable(source):
        raise InputError(f"An object of the type {type(source).__name__} is not an agent. {_KINDS}")
    if not isinstance(source, nn.Module):
        return _plain(
            Policy(kind="callable", model=as_module(source), opaque=True, label=label), request
        )
    if isinstance(source, Agent):
        return _from_agent(source, request, label)
    policy, checkpoint = _filled(source, request, label)
    if "skrl.models.torch.base" in libraries:
        return skrl_models.complete(policy, skrl_models.saved_scaler(checkpoint, source), request)
    if hasattr(source, "initial_state"):
        policy.kind, policy.opaque = "recurrent module", True
        return policy
    policy = conventions.complete(policy, request)
    has_memory = any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in source.modules())
    if has_memory and not policy.opaque:
        policy.warnings.append(
            f"{label} has a recurrent layer but no initial_state method, so it gets no state from "
            "one step to the next. regret.Recurrent gives it one."
        )
    return policy


def _filled(module: nn.Module, request: Request, label: str) -> tuple[Policy, Any]:
    """A copy of a module with the user's weights and statistics, and the checkpoint as read."""
    model, checkpoint = own_copy(module), request.weights
    if isinstance(checkpoint, str | os.PathLike):
        checkpoint = files.read_checkpoint(checkpoint, trust_pickle=request.trust_pickle)
    if request.weights is not None:
        name = "the state dict" if checkpoint is request.weights else request.weights
        scripts.fill(model, checkpoint, name)
    policy = Policy(kind="torch module", model=model, label=label)
    first = next((part for part in model.modules() if hasattr(part, "weight")), None)
    if type(first) is nn.Linear:
        policy.stand_in = lambda count: torch.randn(count, first.in_features)
    return _with_statistics(policy, request), checkpoint


def _from_agent(agent: Agent, request: Request, label: str) -> Policy:
    if request.obs_stats is not None:
        raise InputError(f"{label} brings its own preprocessing, so leave out --obs-stats.")
    if request.weights is not None:
        filled = _filled(agent, request, label)[0].model
        assert isinstance(filled, Agent)
        return _from_agent(filled, dataclasses.replace(request, weights=None), label)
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


def _both_halves(model: Mapping[str, nn.Module], inputs: Tensor) -> Any:
    features = model["encoder"](inputs)
    if isinstance(features, torch.distributions.Distribution):
        features = features.sample()
    return model["head"](features if features.ndim == 2 else features.reshape(len(features), -1))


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


def _plain(policy: Policy, request: Request) -> Policy:
    """An encoder that brings its own weights."""
    _refuse_weights(request, policy.label)
    return _with_statistics(policy, request)


def _with_statistics(policy: Policy, request: Request) -> Policy:
    if request.obs_stats is not None and (
        scaler := read_statistics(request.obs_stats, trust_pickle=request.trust_pickle)
    ):
        shape, seen = tuple(scaler.mean.shape), request.spaces[0]
        if seen is not None and shape not in ((), seen.shape):
            raise InputError(
                f"The statistics have the shape {shape} but the observations have {seen.shape}. "
                "Pass this agent's own as --obs-stats."
            )
        policy.scaler = nn.Sequential(scaler, policy.scaler)
        policy.preprocessing.insert(0, sentence(scaler))
    return policy


def _refuse_weights(request: Request, name: object) -> None:
    if request.weights is not None:
        raise InputError(
            f"{name} brings its own weights. Leave out --weights, which goes with file.py:Class."
        )
