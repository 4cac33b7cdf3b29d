"""Untrained SAC agents, heads and isolated encoders."""

from typing import Any

from gymnasium import spaces

from regret._agent import Agent, Decision
from regret._base.errors import InputError
from regret._base.settings import SAC
from regret._learning.sac.isolated import isolated_objective
from regret._learning.sac.networks import Actor, Encoder, new_encoder
from regret.objectives import Objective

_STATE_HIDDEN, _PIXEL_HIDDEN = 256, 1024


def sac_agent(
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    settings: SAC,
    objective: Objective,
    action_repeat: int = 1,
) -> Agent:
    """An untrained agent. `observation_space` is what the encoder sees, after any prefilters."""
    encoder = new_encoder(_shape(observation_space), settings, objective, action_repeat)
    hidden = settings.hidden or (_PIXEL_HIDDEN if encoder.convolutional else _STATE_HIDDEN)
    return Agent(encoder, Actor(encoder.width, hidden, action_space))


def sac_head(features: int, action_space: spaces.Space[Any], settings: SAC) -> Decision:
    """A fresh head for `SACTrainer` to train on a frozen recognition policy."""
    return Decision(Actor(features, settings.hidden or _STATE_HIDDEN, action_space))


def isolated_encoder(
    observation_space: spaces.Space[Any], settings: SAC, given: Any, action_repeat: int = 1
) -> Encoder:
    """The untrained network of an isolated encoder, to load its saved weights into."""
    shape = _shape(observation_space)
    return new_encoder(shape, settings, isolated_objective(given), action_repeat)


def _shape(space: spaces.Space[Any]) -> tuple[int, ...]:
    if not isinstance(space, spaces.Box) or not space.shape:
        raise InputError(
            f"SAC needs Box observations but the environment shows {space}. Use --learner ppo, "
            "or convert them with gymnasium.wrappers.FlattenObservation."
        )
    return space.shape
