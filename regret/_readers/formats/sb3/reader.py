"""Stable-Baselines3's and sb3-contrib's zips and live models."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.types import Array, Json
from regret._readers import statistics
from regret._readers.copies import own_copy
from regret._readers.formats.sb3 import archive, environments, live, normalised, preprocessing, zoo
from regret._readers.formats.sb3.families import family_of, unsupported
from regret._readers.formats.sb3.fit import Expected
from regret._readers.formats.sb3.preprocessing import Training
from regret._readers.formats.sb3.wrappers import Wrapper, divided
from regret._readers.given import Given
from regret._readers.policy import Policy
from regret._readers.request import Request
from regret._spaces.layout import Layout

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy

_ENOUGH_EPISODES = 10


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


def default_env(given: Given) -> environments.DefaultEnv | None:
    """The environment that the Zoo's files beside a zip name."""
    if not given.name:
        return None
    model = given.path if given.start else zoo.model_at(given.path)
    return environments.default_env_of(zoo.config_beside(model))


def environment_in(given: Given) -> tuple[str | None, Json, list[Wrapper]]:
    """The id, the arguments and the wrappers of the environment that it was trained in."""
    if not given.name:
        return None, {}, divided(live.surroundings_of(given.value).wrappers)[0]
    config = zoo.config_beside(given.path if given.start else zoo.model_at(given.path))
    spec = environments.successor(config.env) if config.env and config.arguments else None
    return None if spec is None else spec.id, config.arguments, divided(config.wrappers)[0]


def _from_zip(path: Path, request: Request) -> Policy:
    """A saved model, with the RL Zoo's files if they lie beside it."""
    network, settings = archive.read_policy(path, trust_pickle=request.trust_pickle)
    config, notes = zoo.config_beside(path), []
    saved, warnings = request.obs_stats, list[str]()
    if saved is None:
        saved, warnings = zoo.statistics_of(path, config)
    if saved is None and config.path is None:
        kept = settings | {
            name: archive.recorded(settings[name]) for name in normalised.KEPT & {*settings}
        }
        near = normalised.files_near(path)
        if (saved := normalised.saved_with(kept, near)) is None:
            normalised.check(kept, network.observation_space, request, path.name, near)
        else:
            notes.append(f"{saved.name} was saved with {path.name}, so its statistics are used.")
    training = Training(_scaler(saved, request), config.frames, config.wrappers)
    episodes = archive.recorded(settings.get("ep_info_buffer"))
    settings = {**settings, "ep_info_buffer": episodes}
    policy = _policy(network, settings, training, config, request, path.stem)
    policy.warnings += warnings
    policy.notes += notes
    return policy


def _from_live(model: Any, request: Request) -> Policy:
    """A model, with the wrappers of its own environment; or a bare policy."""
    around, label, settings = live.surroundings_of(model), type(model).__name__, vars(model)
    network = Given.of(getattr(model, "policy", model)).value
    assert isinstance(network, nn.Module)
    saved = around.normaliser if request.obs_stats is None else request.obs_stats
    # `load` keeps the last observation only where it is given no new environment.
    trains_here = settings.get("env") is not None and settings.get("_last_obs") is not None
    if saved is None and "policy" in settings and not trains_here:
        normalised.check(settings, model.observation_space, request, label, [])
    wrappers = tuple(around.wrappers)
    training = Training(_scaler(saved, request), around.frames, wrappers, around.transposed)
    copied: Any = own_copy(network)
    return _policy(copied, settings, training, zoo.Config(), request, label)


def _scaler(saved: object, request: Request) -> statistics.Statistics | None:
    if saved is None:
        return None
    return statistics.read_statistics(saved, trust_pickle=request.trust_pickle)


def _policy(
    network: "BasePolicy",
    settings: Json,
    training: Training,
    config: zoo.Config,
    request: Request,
    label: str,
) -> Policy:
    family, seen = family_of(network, label), network.observation_space
    layout = preprocessing.layout_for(seen)
    try:
        actor = family.actor(network.eval())
    except AttributeError as error:  # A subclass with other layers.
        raise unsupported(label, type(network).__name__) from error
    algorithm = family.algorithm(settings)
    if config.path is not None and algorithm:  # The Zoo names a zip after its environment.
        label = f"{algorithm} ({label})"
    policy = Policy(
        kind="Stable-Baselines3",
        model=actor.layers,
        decide=actor.decide,
        memory=actor.memory,
        label=label,
        algorithm=algorithm,
        recorded_return=_recorded_return(settings.get("ep_info_buffer")),
        actions=None if config.samples else "greedy",
        masks=family.masks,
    )
    _offer_bare_cut(policy)
    outer = preprocessing.restore(policy, network, training, request.spaces[0])
    act: Callable[..., Tensor] = _own_actions if actor.memory is None else _own_episode
    if family.scores is not None and isinstance(network.action_space, spaces.Discrete):
        act = partial(_own_scores, family.scores)
    policy.reference = lambda observations: act(network, layout, outer(observations))
    policy.fit = Expected(
        label,
        seen if layout is None else layout.box,
        None if request.encoder_only else network.action_space,
        preprocessing.is_image(seen) or training.transposed,
        tuple(divided(training.wrappers)[0]),
    )
    return policy


def _offer_bare_cut(policy: Policy) -> None:
    """The model's input is a cut where that is the LSTM's output, or where there is no other."""
    layers = dict(policy.model.named_modules())
    weighted = [n for n, part in layers.items() if list(part.parameters(False))]
    if policy.memory is not None:
        policy.bare_cut = "lstm_actor"
    elif sum("log_std" not in name for name in weighted) == 1:
        policy.bare_cut = next(name for name in layers if name.endswith("features_extractor"))
        policy.notes.append(
            "The policy has no hidden layer, so its encoder is only the normaliser, if it has one, "
            "and all its weights are in the head."
        )


def _recorded_return(episodes: object) -> Json | None:
    """From what Monitor noted of the last episodes of training."""
    returns = [float(each["r"]) for each in episodes] if isinstance(episodes, list | deque) else []
    if len(returns) < _ENOUGH_EPISODES or not np.isfinite(returns).all():
        return None
    return {"mean": float(np.mean(returns)), "std": float(np.std(returns))}


def _own_scores(
    scores: Callable[..., Tensor],
    network: "BasePolicy",
    layout: Layout | None,
    observations: Tensor,
) -> Tensor:
    return scores(network, network.obs_to_tensor(_as_sb3_takes(observations, layout))[0])


def _own_actions(network: "BasePolicy", layout: Layout | None, observations: Tensor) -> Tensor:
    arrays = _as_sb3_takes(observations, layout)
    return _as_actions(network, network.predict(arrays, deterministic=True)[0])


def _own_episode(network: "BasePolicy", layout: Layout | None, observations: Tensor) -> Tensor:
    state, actions = None, []
    for observation in observations.split(1):
        arrays = _as_sb3_takes(observation, layout)
        action, state = network.predict(arrays, state, deterministic=True)
        actions.append(_as_actions(network, action))
    return torch.cat(actions)


def _as_actions(network: "BasePolicy", predicted: Array) -> Tensor:
    """SB3 gives switches as floats, which the proof would take for logits."""
    actions = torch.as_tensor(predicted)
    return actions if isinstance(network.action_space, spaces.Box) else actions.long()


def _as_sb3_takes(observations: Tensor, layout: Layout | None) -> Array | dict[str, Array]:
    if layout is None:
        return observations.numpy()
    entries = {entry.name: entry.read(observations).numpy() for entry in layout.entries}
    return entries if isinstance(layout.space, spaces.Dict) else entries[""]
