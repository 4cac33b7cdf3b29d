"""One way in for every trained agent: load it, prove the split, add what the user asked for."""

import os
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import torch
from gymnasium import spaces, wrappers
from torch import nn

from regret import _readers
from regret._agent import Agent, Recognition, as_batch
from regret._agent.prefilters import resolve_prefilters
from regret._base.errors import InputError, describe
from regret._base.modules import private_copy
from regret._base.names import one_or_many
from regret._base.seeding import seeded
from regret._base.storage import read_record
from regret._base.types import Array, Json, PathLike
from regret._environments.traits import Env
from regret._method.saved import is_saved, load_saved, with_head, with_repair
from regret._readers.cutting.proof import Proof
from regret._readers.formats.sb3 import reader as sb3
from regret._readers.formats.sb3.environments import DefaultEnv
from regret._readers.given import Given
from regret._readers.request import MakeEnv, Reading
from regret._readers.sources import reader_of


def load_agent(
    source: object,
    *,
    cut: str | None = None,
    head: PathLike | None = None,
    repair: PathLike | None = None,
    prefilter: object = None,
    make_env: MakeEnv | None = None,
    **loading: Unpack[Reading],
) -> Agent:
    """With `make_env`, it stops unless the encoder and head act as the original model does."""
    source, prefilter, make_env = _met(source, prefilter, make_env)
    loaded = _readers.load(source, cut=cut, make_env=make_env, read_own=load_saved, **loading)
    agent = Agent(loaded.recognition, loaded.decision)
    agent._origin = loaded._origin
    if make_env is not None and loaded._prove is not None:
        with seeded(0, "prove"), make_env() as env:
            loaded._prove(agent, env)
    origin, agent = agent._origin, Agent(agent.recognition, agent.decision, prefilter=prefilter)
    agent._critic = loaded._critic
    if head is not None:
        agent = with_head(private_copy(agent), read_record(Path(head).expanduser()), head)
    if repair is not None:
        agent = with_repair(private_copy(agent), read_record(Path(repair).expanduser()), repair)
    agent._origin = origin
    if not one_or_many(prefilter):  # So that the environment it meets later is checked too.
        agent._prove = loaded._prove.check if isinstance(loaded._prove, Proof) else loaded._prove
    return agent


def environment_of(source: object) -> DefaultEnv | None:
    """The training environment that a source's files name, such as an RL Zoo folder's.

    Raises:
        InputError: They name one that cannot be built here.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    given = Given.of(source)
    return sb3.default_env(given) if reader_of(given) is sb3 else None


def list_cuts(
    source: object, *, prefilter: object, make_env: MakeEnv, **loading: Unpack[Reading]
) -> list[str]:
    source, _, make_seen = _met(source, prefilter, make_env)
    return [
        cut.name
        for cut in _readers.list_cuts(source, make_env=make_seen, read_own=load_saved, **loading)
    ]


def inspect(
    source: object,
    *,
    cut: str | None = None,
    prefilter: object = None,
    make_env: MakeEnv | None = None,
    **loading: Unpack[Reading],
) -> Json:
    """What the source is and all its cuts, whichever `cut` is chosen."""
    source, _, make_env = _met(source, prefilter, make_env)
    return _readers.inspect(source, make_env=make_env, read_own=load_saved, **loading)


def _met(
    source: object, prefilter: object, make_env: MakeEnv | None
) -> tuple[object, object, MakeEnv | None]:
    """The source, the prefilters still to go before it, and the environment as it meets that."""
    if is_saved(source):
        return load_saved(source, prefilter), None, make_env
    if make_env is None or not one_or_many(prefilter):
        return source, prefilter, make_env
    return source, prefilter, partial(_behind, prefilter, make_env)


def _behind(prefilter: object, make_env: MakeEnv) -> Env:
    """A network behind a prefilter that changes the shape cannot run on raw observations."""
    first = private_copy(Recognition(nn.Identity(), resolve_prefilters(prefilter))).cpu().eval()

    @torch.no_grad()
    def filtered(observation: Array) -> Array:
        return np.asarray(first.prefilters(as_batch([observation]))[0], np.float32)

    env = make_env()
    try:
        env = first.wrap(env)
        shape = filtered(env.reset(seed=0)[0]).shape
    except Exception as error:
        env.close()
        raise InputError(
            f"A prefilter failed on observations of shape {env.observation_space.shape} "
            f"({describe(error)}). It maps a float32 tensor to another, both batch first."
        ) from error
    if shape == env.observation_space.shape:
        return env
    return wrappers.TransformObservation(env, filtered, spaces.Box(-np.inf, np.inf, shape))
