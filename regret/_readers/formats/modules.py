"""A user's own torch module or function."""

from torch import nn

from regret._base.modules import as_module
from regret._readers import entries, weights
from regret._readers.formats import conventions
from regret._readers.given import Given
from regret._readers.policy import Policy
from regret._readers.request import Request


def claims(given: Given) -> bool:
    return callable(given.value)


def read(given: Given, request: Request) -> Policy:
    source, label = given.value, given.label
    if not isinstance(source, nn.Module):
        assert callable(source)
        policy = Policy(kind="callable", model=as_module(source), opaque=True, label=label)
        return entries.as_encoder(weights.as_it_is(policy, request), request)
    policy = weights.filled(source, request, label)
    if hasattr(source, "initial_state"):
        policy.kind, policy.opaque = "recurrent module", True
        return entries.as_encoder(policy, request)
    policy = conventions.complete(policy, request)
    has_memory = any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in source.modules())
    if has_memory and not policy.opaque:
        policy.warnings.append(
            f"{label} has a recurrent layer but no initial_state method, so it gets no state from "
            "one step to the next. regret.Recurrent gives it one."
        )
    return policy
