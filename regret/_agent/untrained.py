"""An encoder as it might have been before any training."""

import torch

from regret._agent.agent import Recognition
from regret._base.errors import InputError
from regret._base.modules import private_copy


@torch.no_grad()
def untrained_copy(recognition: Recognition) -> Recognition:
    """The same prefilters, scaler and shape, with weights from torch's global generator."""
    copy = private_copy(recognition)
    if not any(weight.is_floating_point() for weight in copy.encoder.parameters()):
        raise InputError(
            "--control untrained draws new weights for the encoder, but this one has none that "
            "can be reached. Give it as a torch module, or leave the control out."
        )
    for layer in copy.encoder.modules():
        if callable(reset := getattr(layer, "reset_parameters", None)):
            reset()
            continue
        for weight in layer.parameters(recurse=False):
            if weight.is_floating_point():  # It has no rule of its own, so only its size is kept.
                weight.normal_(0, float(weight.square().mean().sqrt()))
    return copy.freeze()
