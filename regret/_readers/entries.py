"""Whether a user's network takes a dictionary's entries, or the vector that carries them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe
from regret._base.modules import as_module
from regret._readers.policy import Policy
from regret._readers.request import Request
from regret._spaces.layout import Layout


def layout_for(network: Callable[..., object], policy: Policy, request: Request) -> Layout | None:
    """The layout to unpack its inputs by; None for a network that takes them as they are."""
    layout = request.layout
    example = None if layout is None else policy.example(request)
    if layout is None or example is None or example.shape[1:] != (layout.size,):
        return None
    entries, warnings = takes_entries(network, layout, example)
    policy.warnings += warnings
    return layout if entries else None


def as_encoder(policy: Policy, request: Request) -> Policy:
    """The policy, with its whole model called as it needs to be."""
    if (layout := layout_for(policy.model, policy, request)) is not None:
        policy.model = ByEntry(policy.model, layout)
    return policy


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
