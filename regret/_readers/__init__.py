"""From a trained agent or encoder, as its owner has it, to an `Agent`."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

import torch
from torch import nn

from regret._agent import Agent
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._readers import sources
from regret._readers.cutting import cuts
from regret._readers.cutting.cuts import Cut
from regret._readers.mismatches import mismatches
from regret._readers.policy import Policy
from regret._readers.request import MakeEnv, Reading, Request

__all__ = ["Cut", "inspect", "list_cuts", "load"]


class _Options(Reading, total=False):
    make_env: MakeEnv | None
    read_own: Callable[[Path], Agent]


def load(source: object, *, cut: str | None = None, **options: Unpack[_Options]) -> Agent:
    """The agent in a file, a folder, a name or a live object.

    Args:
        source: See docs/agents.md for the kinds.
        cut: The layer whose output is the features; by default, the last that can be.
        options: The fields of `Request`.
    """
    request = Request(**options)
    with _opened(source, request) as policy:
        return cuts.agent_at(policy, cut, request)


def list_cuts(source: object, **options: Unpack[_Options]) -> list[Cut]:
    """The usable cuts in network order."""
    request = Request(**options)
    with _opened(source, request) as policy:
        return cuts.usable(policy, request)


def inspect(source: object, **options: Unpack[_Options]) -> Json:
    """What the source is, its preprocessing and its cuts."""
    request = Request(**options)
    with _opened(source, request) as policy:
        found = cuts.usable(policy, request) if policy.example(request) is not None else []
        if request.make_env is not None:
            with request.make_env() as env:
                policy.warnings += mismatches(policy.recognition(nn.Identity()), policy.fit, env)
        return {**policy.facts(), "cuts": [dataclasses.asdict(each) for each in found]}


@contextmanager
def _opened(source: object, request: Request) -> Iterator[Policy]:
    # Constructors draw initial weights, which must neither vary nor use up the caller's stream.
    with seeded(0, "load"), torch.inference_mode(False), torch.no_grad():
        yield sources.read(source, request)
