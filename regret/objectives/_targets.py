"""Target networks: slow copies that take no gradient."""

import torch
from torch import Tensor, nn

from regret._base.modules import private_copy


def target_copy(module: nn.Module) -> nn.Module:
    return private_copy(module).requires_grad_(False).eval()


@torch.no_grad()
def follow(targets: list[Tensor], sources: list[Tensor], rate: float) -> None:
    """Polyak averaging: target ← target + rate · (source − target)."""
    if targets:
        torch._foreach_lerp_(targets, sources, rate)
