"""Rebuilding the policy in a Stable-Baselines3 zip, of any version, without running its pickles."""

import base64
import inspect
import json
import re
import warnings
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.errors import InputError, describe, import_extra
from regret._base.types import Json
from regret._readers import files, pickles
from regret._readers.formats.sb3.families import FAMILIES, unsupported
from regret._readers.pickles import Inert
from regret._readers.request import Space

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy

_MAX_SETTINGS_BYTES = 256 * 2**20  # It holds the last observation of every environment.
_TRAINING_ONLY = ("optimizer_class", "optimizer_kwargs", "device", "sde_net_arch")
_CRITIC = re.compile(r"(critic|lstm_critic|\w+_target|value_net|mlp_extractor\.value_net)\.")
_EXTRACTORS = ("FlattenExtractor", "NatureCNN", "CombinedExtractor")
_CLASSES = {
    *(f"{family.module}.{name}" for family in FAMILIES for name in family.classes),
    *(f"stable_baselines3.common.torch_layers.{name}" for name in _EXTRACTORS),
}


def library(module: str) -> ModuleType:
    return import_extra(module, "sb3", "Loading a Stable-Baselines3 agent")


def read_policy(path: Path, *, trust_pickle: bool) -> tuple["BasePolicy", Json]:
    """The policy, with its actor's weights, and the algorithm's settings."""
    with files.archive(path, path) as archive:
        if archive.getinfo("data").file_size > _MAX_SETTINGS_BYTES:
            raise InputError(f"The settings in {path} are past the limit of 256 MiB.")
        data = json.loads(archive.read("data"))
        saved = files.load_torch(archive.read("policy.pth"), path, trust_pickle=trust_pickle)
        kind, arguments = (
            _setting(data[key], path, trust_pickle=trust_pickle)
            for key in ("policy_class", "policy_kwargs")
        )
        seen, acted = (
            _space(_unpickled(data[key], path, lenient=trust_pickle), path)
            for key in ("observation_space", "action_space")
        )
        takes = inspect.signature(kind).parameters
        if data.get("use_sde") and "use_sde" in takes:
            arguments["use_sde"] = True
        if arguments.get("shared_lstm"):
            arguments["enable_critic_lstm"] = False  # Once the default, and so not saved.
        schedule = []
        if not any(base.__name__ == "ARSPolicy" for base in kind.__mro__):  # ARS has no optimiser.
            schedule, arguments["optimizer_class"] = [lambda _: 0.0], _no_optimizer
        assert isinstance(saved, dict)
        uncompiled = {key.replace("_orig_mod.", ""): value for key, value in saved.items()}
        weights = _modernised(uncompiled, arguments)
    try:
        with warnings.catch_warnings(action="ignore"):  # About older spellings of net_arch.
            policy = kind(seen, acted, *schedule, **arguments)
        wanted = [key for key in policy.state_dict() if not _CRITIC.match(key)]
        policy.load_state_dict({key: weights[key] for key in wanted}, strict=False)
    except Exception as error:
        raise InputError(
            f"The weights in {path} do not fit the network that its settings describe "
            f"({' '.join(describe(error).split())[:300]}). Save the model again."
        ) from error
    return policy, data


def recorded(entry: object) -> object:
    """The plain data in one of a zip's settings; None if that cannot be read."""
    if not isinstance(entry, dict):
        return entry
    try:
        return _unpickled(entry, Path(), lenient=True)
    except Exception:  # The agent is whole without it.
        return None


def _no_optimizer(*_: object, **__: object) -> None:
    """Building a real one imports torch's compiler, which takes longer than all the rest."""


def _unpickled(entry: Json, path: Path, *, lenient: bool) -> object:
    return pickles.read_data(base64.b64decode(entry[":serialized:"]), path, lenient=lenient)


def _setting(entry: Json, path: Path, *, trust_pickle: bool) -> Any:
    """The policy's class, or its arguments."""
    if ":serialized:" not in entry:
        value: object = entry
    elif trust_pickle:
        library("stable_baselines3")
        value = pickles.read_code(base64.b64decode(entry[":serialized:"]))
    else:
        value = _unpickled(entry, path, lenient=False)
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _TRAINING_ONLY}
    return _with_real_classes(value, path)


def _with_real_classes(value: object, path: Path) -> object:
    """Swap stand-ins for the few classes that only describe a network."""
    if isinstance(value, dict):
        return {key: _with_real_classes(item, path) for key, item in value.items()}
    if isinstance(value, Inert):
        raise files.untrusted(path, value.path)
    if not (isinstance(value, type) and issubclass(value, Inert)):
        return value
    module, _, name = value.path.rpartition(".")
    if module.startswith("torch.nn.modules.") and isinstance(getattr(nn, name, None), type):
        return getattr(nn, name)
    if value.path in _CLASSES:
        return getattr(library(module), name)
    if module.endswith("policies"):
        raise unsupported(path, value.path)
    raise files.untrusted(path, value.path)


def _space(saved: object, path: Path) -> Space:
    """Today's space for one that gym or Gymnasium saved."""
    assert isinstance(saved, Inert)
    kind, fields = saved.path.rpartition(".")[2], saved.fields
    if kind == "Discrete":
        return spaces.Discrete(int(fields["n"]), start=int(fields.get("start", 0)))
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(fields["nvec"], start=fields.get("start"))
    if kind == "MultiBinary":
        return spaces.MultiBinary(fields["n"])
    if kind == "Dict":  # As a list, which keeps its order.
        return spaces.Dict([(key, _space(part, path)) for key, part in fields["spaces"].items()])
    if kind != "Box":
        raise InputError(
            f"The agent in {path} uses a {kind} space, which Stable-Baselines3's own policies do "
            "not take. Load it yourself and pass its halves to regret.Agent(encoder, head)."
        )
    return spaces.Box(fields["low"], fields["high"], dtype=np.dtype(fields["dtype"]).type)


def _modernised(weights: dict[str, Tensor], arguments: Json) -> dict[str, Tensor]:
    """Weights under today's names. Before 1.8, actor and critic could share their first layers."""
    for key in [key for key in weights if key.startswith("features_extractor.")]:
        weights.setdefault(f"pi_{key}", weights[key])
        weights.setdefault(f"vf_{key}", weights[key])
    for kind in ("weight", "bias"):  # ARS's linear policy was once a bare layer.
        if f"action_net.{kind}" in weights:
            weights.setdefault(f"action_net.0.{kind}", weights[f"action_net.{kind}"])
    if not any(key.startswith("mlp_extractor.shared_net.") for key in weights):
        return weights
    layers = [
        (weights[key], weights[key.removesuffix("weight") + "bias"])
        for part in ("shared_net", "policy_net")
        for key in weights
        if re.fullmatch(rf"mlp_extractor\.{part}\.\d+\.weight", key)
    ]
    arguments["net_arch"] = {"pi": [len(bias) for _, bias in layers], "vf": []}
    for index, (weight, bias) in enumerate(layers):
        layer = f"mlp_extractor.policy_net.{2 * index}"
        weights |= {f"{layer}.weight": weight, f"{layer}.bias": bias}
    return weights
