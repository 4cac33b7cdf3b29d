"""Stable-Baselines3 zips and live models, with the preprocessing that lies outside the network."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._base.types import Json
from regret._readers import frames, statistics
from regret._readers.formats.sb3 import zoo
from regret._readers.formats.sb3.archive import library, read_policy
from regret._readers.formats.sb3.families import Family, family_of, unsupported
from regret._readers.given import Given
from regret._readers.layers import ChannelsFirst, OneHot, Standardize, UnitPixels
from regret._readers.policy import Policy, own_copy
from regret._readers.request import Request, Space

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy

_ATARI = "AtariWrapper"


@dataclass(frozen=True)
class _Wrappers:
    """What stood between the environment and the network in training."""

    scaler: Standardize | None
    stacked: bool
    names: tuple[str, ...] = ()


def claims(given: Given) -> bool:
    if given.name and not given.start:
        return given.is_folder or Path(f"{given.path}.zip").is_file()
    return {"data", "policy.pth"} <= given.members or given.derives_from(
        "stable_baselines3.common.base_class", "stable_baselines3.common.policies"
    )


def read(given: Given, request: Request) -> Policy | Given:
    if given.name and not given.start:
        return Given.of(zoo.model_at(given.path))
    request.refuse_weights(given.name or given.label)
    return _from_zip(given.path, request) if given.name else _from_live(given.value, request)


def _from_zip(path: Path, request: Request) -> Policy:
    """A saved model, with the RL Zoo's files if they lie beside it."""
    network, settings = read_policy(path, trust_pickle=request.trust_pickle)
    config = zoo.config_beside(path)
    saved = request.obs_stats if request.obs_stats is not None else config.statistics()
    wrappers = _Wrappers(_scaler(saved, request), config.frames > 1, config.wrappers)
    policy = _policy(network, settings, wrappers, request, path.stem)
    if config.path is not None and policy.algorithm:  # The Zoo names a zip after its environment.
        policy.label = f"{policy.algorithm} ({path.stem})"
    if config.arguments:
        policy.warnings.append(
            f"The agent's environment was built with {config.arguments}. Pass the same with "
            "--train-arg, unless you have already."
        )
    if saved is None and (unused := zoo.statistics_near(path)):
        policy.warnings.append(
            f"{unused.name} lies near the agent but was not used. If the agent was trained with "
            "it, pass it as --obs-stats."
        )
    return policy


def _from_live(model: Any, request: Request) -> Policy:
    """A model, with the wrappers of its own environment; or a bare policy."""
    layers: list[Any] = [getattr(model, "env", None)]
    while hasattr(layers[-1], "venv"):
        layers.append(layers[-1].venv)
    saved = request.obs_stats
    if saved is None:
        saved = next(
            (
                e
                for e in layers
                if isinstance(e, library("stable_baselines3.common.vec_env").VecNormalize)
            ),
            None,
        )
    stacked = any(
        isinstance(env, library("stable_baselines3.common.vec_env").VecFrameStack) for env in layers
    )
    network = own_copy(getattr(model, "policy", model))
    wrappers = _Wrappers(_scaler(saved, request), stacked)
    return _policy(network, vars(model), wrappers, request, type(model).__name__)


def _scaler(saved: object, request: Request) -> Standardize | None:
    if saved is None:
        return None
    return statistics.read_statistics(saved, trust_pickle=request.trust_pickle)


def _policy(
    network: Any, settings: Json, wrappers: _Wrappers, request: Request, label: str
) -> Policy:
    family, both = family_of(network, label), (network.observation_space, network.action_space)
    if hasattr(network, "lstm_actor") or not all(
        isinstance(space, spaces.Box | spaces.Discrete) for space in both
    ):
        raise unsupported(label, f"{type(network).__name__} for {both[0]} and {both[1]}")
    actor = family.actor(network.eval())
    seen, shown = network.observation_space, request.spaces[0]
    policy = Policy(kind="Stable-Baselines3", model=actor.layers, decide=actor.decide, label=label)
    policy.algorithm = family.algorithm(settings)
    is_image = library("stable_baselines3.common.preprocessing").is_image_space(seen)
    atari = any(name.endswith(_ATARI) for name in wrappers.names) or (
        is_image and seen.shape[1:] == (84, 84) and shown is not None and frames.is_raw_atari(shown)
    )
    if atari:
        policy.prefilters.append(frames.AtariFrames())
        policy.preprocessing.append(
            "Atari screens get no-op starts and a frame skip of 4, and become grey 84×84 frames."
        )
    others = [name for name in wrappers.names if not name.endswith(_ATARI)]
    if others:
        policy.warnings.append(
            f"The agent was trained under {', '.join(others)}, which regret does not apply. "
            "The environment must apply that itself."
        )
    stacked = wrappers.stacked or atari or _looks_stacked(shown, seen, is_image=is_image)
    outer = _stack_and_scale(policy, seen, wrappers.scaler, stacked=stacked)
    policy.scaler = nn.Sequential(outer, *_own_preprocessing(policy, network, is_image=is_image))
    policy.reference = lambda observations: _own_output(family, network, outer(observations))
    policy.stand_in = partial(_stand_in, seen)
    policy.check_env = partial(_check_env, policy, network, others)
    return policy


def _own_output(family: Family, network: "BasePolicy", observations: Tensor) -> Tensor:
    """Logits, Q-values or greedy actions, by SB3's own code and with its own preprocessing."""
    if family.scores is None or isinstance(network.action_space, spaces.Box):
        return torch.as_tensor(network.predict(observations.numpy(), deterministic=True)[0])
    return family.scores(network, network.obs_to_tensor(observations.numpy())[0])


def _stack_and_scale(
    policy: Policy, seen: Any, scaler: Standardize | None, *, stacked: bool
) -> nn.Module:
    """Add frame stacking to the policy, and return the scaler for stacked observations."""
    blank = None
    if scaler is not None:
        count, axis = frames.stacking(tuple(scaler.mean.shape), seen.shape) or (0, 0)
        if count == 0 or (count > 1 and not stacked):
            raise InputError(
                f"The statistics have the shape {tuple(scaler.mean.shape)} but {policy.label} "
                f"observes {seen.shape}. Pass this agent's own as --obs-stats."
            )
        if count > 1:
            # Frames were standardised and then stacked, so SB3's zero padding is a mean frame.
            blank = scaler.mean.numpy().copy()
            mean, std = (torch.cat([part] * count, axis) for part in (scaler.mean, scaler.std))
            scaler = Standardize(mean, std, scaler.clip)
        policy.preprocessing.append(statistics.sentence(scaler))
    if stacked:
        policy.prefilters.append(frames.StackFrames(seen.shape, blank))
        policy.preprocessing.append(
            f"Recent frames are stacked as needed to fill the shape {seen.shape}."
        )
    return nn.Identity() if scaler is None else scaler


def _looks_stacked(shown: Space | None, seen: Any, *, is_image: bool) -> bool:
    """A zip does not record stacking, but an image's depth or a vector's bounds show it."""
    if not (isinstance(shown, spaces.Box) and isinstance(seen, spaces.Box)):
        return shown is None and is_image
    count, axis = frames.stacking(shown.shape, seen.shape) or (1, 0)
    if count == 1 or is_image:
        return count > 1
    ends = [np.repeat(end, count, axis) for end in (shown.low, shown.high)]
    return np.array_equal(ends, [seen.low, seen.high])


def _own_preprocessing(policy: Policy, network: Any, *, is_image: bool) -> list[nn.Module]:
    """What SB3's policies do before the features extractor."""
    seen = network.observation_space
    if isinstance(seen, spaces.Discrete):
        policy.preprocessing.append(f"States are one-hot encoded, {seen.n} wide.")
        return [OneHot(int(seen.n))]
    if not is_image:
        return []
    policy.preprocessing.append(
        f"Images are given the shape {seen.shape}, from either channel order."
    )
    if not network.normalize_images:
        return [ChannelsFirst(seen.shape)]
    policy.preprocessing.append("Pixels are divided by 255.")
    return [ChannelsFirst(seen.shape), UnitPixels()]


def _stand_in(seen: Any, count: int) -> Tensor:
    if isinstance(seen, spaces.Discrete):
        return torch.randint(int(seen.n), (count,)).float()
    low, high = (torch.tensor(end).float().clamp(-255, 255) for end in (seen.low, seen.high))
    return low + torch.rand(count, *seen.shape) * (high - low)


def _check_env(
    policy: Policy, network: Any, wrappers: list[str], shown: Space, acts: Space
) -> None:
    """Refuse an environment, as the prefilters leave it, that the agent was not made for."""
    seen, acted = network.observation_space, network.action_space
    if isinstance(seen, spaces.Discrete):
        fits = isinstance(shown, spaces.Discrete) and shown.n == seen.n
    else:
        transposed = any(isinstance(part, ChannelsFirst) for part in policy.scaler.children())
        fits = shown.shape == seen.shape or (
            transposed and shown.shape == (*seen.shape[1:], seen.shape[0])
        )
    if not fits:
        advice = "Use the environment and the wrappers that it was trained with"
        raise InputError(
            f"{policy.label} was trained to observe {_brief(seen)}, but the environment shows "
            f"{_brief(shown)}. {advice}{': ' if wrappers else ''}{', '.join(wrappers)}. Your own "
            "function can build them, named as file.py:factory."
        )
    if _brief(acts) != _brief(acted):
        raise InputError(
            f"{policy.label} acts in {acted} but the environment acts in {acts}. Use the "
            "environment that it was trained in."
        )


def _brief(space: Any) -> str:
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else f"Discrete({space.n})"
