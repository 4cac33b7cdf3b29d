"""Networks that take an observation by its entries, though it travels as one vector."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe
from regret._base.modules import as_module
from regret._spaces.layout import Layout


class ByEntry(nn.Module):
    """Calls an encoder, which may be recurrent, with the entries in place of the vector."""

    def __init__(self, encoder: Callable[..., object], layout: Layout) -> None:
        super().__init__()
        self.encoder, self.layout = as_module(encoder), layout
        if hasattr(self.encoder, "initial_state"):
            self.initial_state = self._initial_state

    def forward(self, packed: Tensor, *state: Tensor) -> object:
        return self.encoder(self.layout.unpack(packed), *state)

    def _initial_state(self, batch_size: int) -> object:
        initial = self.encoder.initial_state
        assert callable(initial)
        return initial(batch_size)


@torch.no_grad()
def takes_entries(
    network: Callable[..., object], layout: Layout, example: Tensor
) -> tuple[bool, list[str]]:
    """Whether a user's network wants the entries or the vector, by trying; and what to warn of.

    Args:
        example: Packed observations [B, N].
    """
    initial = getattr(network, "initial_state", None)
    state = [torch.as_tensor(initial(len(example)))] if callable(initial) else []
    failures = {}
    for entries in (not layout.flat, layout.flat):
        inputs = example.clone()
        try:
            output = network(layout.unpack(inputs) if entries else inputs, *state)
            failures[entries] = _fault(output, len(example), layout)
        except Exception as error:
            failures[entries] = describe(error)
        if failures[entries] is not None:
            continue
        if entries or layout.flat or len(layout.entries) == 1:
            return entries, []
        return False, [
            "The network does not take a dictionary, so it receives one vector, in the order "
            f"{layout.outline}. If it was trained so, say --obs-key all; else give the order or "
            "the one entry with --obs-key KEY,KEY."
        ]
    raise InputError(
        f"The network failed on the observation's entries {layout.outline} ({failures[True]}), "
        f"and on all of them as one vector of {layout.size} ({failures[False]}). Each entry is a "
        "tensor with the batch first. Choose entries with --obs-key KEY,KEY."
    )


def _fault(output: object, count: int, layout: Layout) -> str | None:
    """Passing the entries through, or indexing the batch as if it were a tuple, is no success."""
    if isinstance(output, dict) and output.keys() <= {entry.path[0] for entry in layout.entries}:
        return "it returned the entries"
    if isinstance(output, Tensor) and output.shape[:1] != (count,):
        return f"it returned the shape {tuple(output.shape)} for {count} observations"
    return None
