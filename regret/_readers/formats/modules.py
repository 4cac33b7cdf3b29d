"""A user's own torch module or function."""

from torch import nn

from regret._base.modules import as_module
from regret._readers import weights
from regret._readers.formats import conventions
from regret._readers.given import Given
from regret._readers.policy import Policy
from regret._readers.request import Request
from regret._readers.whole_modules import classes_beside


def claims(given: Given) -> bool:
    return callable(given.value)


def read(given: Given, request: Request) -> Policy:
    source, label = given.value, given.label
    if isinstance(source, nn.Module):
        request.classes.update(classes_beside(type(source)))
        return conventions.complete(weights.filled(source, request, label), request)
    assert callable(source)
    policy = Policy(kind="callable", model=as_module(source), opaque=True, label=label)
    return conventions.as_encoder(weights.as_it_is(policy, request), request)
