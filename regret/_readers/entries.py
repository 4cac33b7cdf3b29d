"""Whether a user's network takes a dictionary's entries, or the vector that carries them."""

from collections.abc import Callable

from regret._agent.entries import ByEntry, takes_entries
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
