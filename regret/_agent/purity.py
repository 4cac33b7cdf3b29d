"""Whether a network's output is a function of each input alone, as the fast paths require."""

from collections.abc import Callable

import torch
from torch import Tensor

from regret._base.seeding import draws_globally, global_state, set_global_state


@torch.no_grad()
def is_pure(function: Callable[[Tensor], Tensor], inputs: Tensor) -> bool:
    """True if it draws no random numbers, repeats itself, and ignores the rest of its batch."""
    before = global_state()
    first, again = function(inputs.clone()), function(inputs.clone())
    half = max(len(inputs) // 2, min(2, len(inputs)))
    part = function(inputs[-half:].clone())
    repeats = torch.equal(first, again) and not draws_globally(lambda: function(inputs.clone()))
    set_global_state(before)
    tolerance = 1e-3 * float(first.abs().max()) + 1e-12
    return repeats and torch.allclose(first[-half:].float(), part.float(), rtol=0, atol=tolerance)
