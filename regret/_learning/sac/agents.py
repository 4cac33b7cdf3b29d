"""Untrained SAC agents, heads and isolated encoders."""

from regret._agent import Agent, Decision
from regret._base.settings import SAC
from regret._base.types import Shape
from regret._learning.sac.isolated import isolated_objective
from regret._learning.sac.networks import Actor, Encoder, new_encoder
from regret._spaces.actions import Actions
from regret.objectives import Objective

_STATE_HIDDEN, _PIXEL_HIDDEN = 256, 1024


def sac_agent(
    shape: Shape, actions: Actions, settings: SAC, objective: Objective, action_repeat: int = 1
) -> Agent:
    """An untrained agent. `shape` is what the encoder sees, after any prefilters."""
    encoder = new_encoder(shape, settings, objective, action_repeat)
    hidden = settings.hidden or (_PIXEL_HIDDEN if encoder.convolutional else _STATE_HIDDEN)
    return Agent(encoder, Actor(encoder.width, hidden, actions))


def sac_head(features: int, actions: Actions, settings: SAC, *, scaled: bool = False) -> Decision:
    """A fresh head for `SACTrainer` to train on a frozen recognition policy.

    Args:
        scaled: It standardises the features, by statistics that its training keeps.
    """
    return Decision(Actor(features, settings.hidden or _STATE_HIDDEN, actions, scaled=scaled))


def isolated_encoder(shape: Shape, settings: SAC, name: str, action_repeat: int = 1) -> Encoder:
    """The untrained network of an isolated encoder, to load its saved weights into."""
    return new_encoder(shape, settings, isolated_objective(name), action_repeat)
