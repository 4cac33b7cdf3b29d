"""A finite environment as the head sees it."""

import numpy as np
import torch

from regret._agent import Decision, Recognition, as_batch
from regret._agent.purity import is_pure
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.planning import policy_value

_CHUNK = 512


@torch.no_grad()
def recognised(model: FiniteModel, recognition: Recognition, device: str) -> FiniteModel:
    """The same process, showing ρ's outputs. ρ runs once on each distinct observation.

    A stochastic encoder takes part by defining `outcomes(observations)`, which returns its
    possible outputs [Z, F] and their probabilities [B, Z].
    """
    model = prefiltered(model, recognition, device)
    filtered = as_batch(model.observations, device)
    if recognition.recurrent:
        raise NotFinite("the encoder is recurrent")
    outcomes = getattr(recognition.encoder, "outcomes", None)
    if callable(outcomes) and is_pure(recognition.scaler, filtered[:_CHUNK]):  # It may mask.
        outputs, chances = (part.cpu() for part in outcomes(recognition.scaler(filtered)))
        chances = chances.double() / chances.double().sum(-1, keepdim=True)
        return model.seen_at_random(outputs.float().numpy(), chances.numpy())
    if not is_pure(recognition.encode_first, filtered[:_CHUNK]):
        raise NotFinite("the encoder is stochastic, or depends on the rest of its batch")
    features = torch.cat([recognition.encode_first(chunk) for chunk in filtered.split(_CHUNK)])
    if not features.isfinite().all():
        raise NotFinite("the encoder returns NaN or infinity for some observations")
    return model.seen_as(features.cpu().numpy())


@torch.no_grad()
def prefiltered(model: FiniteModel, recognition: Recognition, device: str) -> FiniteModel:
    """The same process, showing what the prefilters let through."""
    observations = as_batch(model.observations, device)
    if not is_pure(recognition.prefilters, observations[:_CHUNK]):
        raise NotFinite("a prefilter is stochastic")
    return model.seen_as(recognition.prefilters(observations).float().cpu().numpy())


@torch.no_grad()
def head_value(
    model: FiniteModel, decision: Decision, *, greedy: bool, discount: float, device: str
) -> float:
    """V(ρ, π), where `model` shows ρ's outputs."""
    policy = decision.probabilities(as_batch(model.observations, device), greedy=greedy)
    return policy_value(model, np.asarray(policy), discount)
