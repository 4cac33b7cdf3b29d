"""Prefilters for any environment."""

from torch import Tensor, nn


class Identity(nn.Module):
    """Leave the observation as it is."""

    def forward(self, observations: Tensor) -> Tensor:
        return observations
