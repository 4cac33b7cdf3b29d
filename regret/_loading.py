"""One way in for every trained agent: load it, prove the split, add what the user asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from regret import _adapters
from regret._agent import Agent
from regret._saved import is_saved, load_saved, with_head
from regret._seeding import seeded
from regret._storage import read_record


def load_agent(
    source: Any,
    *,
    head: Any = None,
    prefilter: Any = None,
    make_env: Callable[[], Any] | None = None,
    **loading: Any,
) -> Agent:
    """With `make_env`, it stops unless the encoder and head act as the original model does."""
    if is_saved(source):
        source, prefilter = load_saved(source, prefilter), None
    loaded = _adapters.load(source, make_env=make_env, **loading)
    if make_env is not None and loaded._prove is not None:
        with seeded(0, "prove"), make_env() as env:
            loaded._prove(loaded, env)
    agent = Agent(loaded.recognition, loaded.decision, prefilter=prefilter)
    agent._critic = loaded._critic
    if head is not None:
        agent = with_head(agent, read_record(Path(head)), head)
    agent._origin = loaded._origin
    return agent
