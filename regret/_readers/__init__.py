"""From a trained agent or encoder, as its owner has it, to an `Agent`."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from regret._agent import Agent
from regret._base.seeding import seeded
from regret._readers import sources
from regret._readers.cutting import cuts
from regret._readers.cutting.cuts import Cut
from regret._readers.policy import Policy
from regret._readers.request import MakeEnv, Request

__all__ = ["Cut", "inspect", "list_cuts", "load"]


def load(
    source: Any,
    *,
    weights: Any = None,
    cut: str | None = None,
    obs_stats: Any = None,
    trust_pickle: bool = False,
    make_env: MakeEnv | None = None,
    encoder_only: bool = False,
    may_lack_head: bool = False,
    read_own: Callable[[Path], Agent] | None = None,
) -> Agent:
    """The agent in a file, a folder, a name or a live object.

    Args:
        source: See docs/agents.md for the kinds.
        weights: A checkpoint or a state dict, for a source that is a class or a module.
        cut: The layer whose output is the features; by default, the last that can be.
        obs_stats: A file of normalisation statistics, or a live `VecNormalize`.
        trust_pickle: Permit unrestricted unpickling, which can run any code.
        make_env: Builds the training environment.
        encoder_only: Return an agent with no head.
        may_lack_head: Take a module whose output is not an action for an encoder.
    """
    request = Request(
        weights, obs_stats, trust_pickle, make_env, encoder_only, may_lack_head, read_own
    )
    with _opened(source, request) as policy:
        return cuts.agent_at(policy, cut, request)


def list_cuts(source: Any, *, cut: str | None = None, **options: Any) -> list[Cut]:
    """The usable cuts in network order. It takes the arguments of `load`."""
    request = Request(**options)
    with _opened(source, request) as policy:
        return cuts.usable(policy, request)


def inspect(source: Any, *, cut: str | None = None, **options: Any) -> dict[str, Any]:
    """What the source is, its preprocessing and its cuts, as JSON values."""
    request = Request(**options)
    with _opened(source, request) as policy:
        found = cuts.usable(policy, request) if policy.example(request) is not None else []
        return {**policy.facts(), "cuts": [dataclasses.asdict(each) for each in found]}


@contextmanager
def _opened(source: Any, request: Request) -> Iterator[Policy]:
    # Constructors draw initial weights, which must neither vary nor use up the caller's stream.
    with seeded(0, "load"), torch.inference_mode(False), torch.no_grad():
        yield sources.read(source, request)
