"""The ways to look for a better head on a frozen encoder (equation 11)."""

from collections.abc import Sequence

from regret._agent import Agent, Decision
from regret._base.record import Tensors
from regret._learning.heads import HeadPlan
from regret._searches.exact import Exact
from regret._searches.off_policy import OffPolicy
from regret._searches.own_shape import OwnShape
from regret._searches.refine import Refine
from regret._searches.retraining import Fresh, Paper
from regret._searches.rewiring import MatchEffects, Relabel
from regret._searches.search import HeadSearch
from regret._searches.taught import Decode, Imitate, Invert, Realign, Taught

_IN_ORDER: tuple[HeadSearch, ...] = (
    *(Paper(), MatchEffects(), Realign(), Decode(), Invert(), Imitate(), Relabel()),
    *(Refine(), Fresh(), Exact(), OffPolicy(), OwnShape()),
)

SEARCHES = {search.name: search for search in _IN_ORDER}
"""Those of one stage run in this order, and a tie goes to the earlier."""


def holds_the_teacher(lineage: Sequence[str]) -> bool:
    return any(
        isinstance(each, Taught) and each.holds_the_teacher for each in map(SEARCHES.get, lineage)
    )


def rebuilt(agent: Agent, heads: HeadPlan, lineage: Sequence[str], weights: Tensors) -> Decision:
    """A stored head. Each search of its lineage built on the head of the one before."""
    decision = agent.decision
    for name in lineage:
        decision = SEARCHES[name].blank(Agent(agent.recognition, decision), heads)
    assert decision is not None
    if lineage:
        decision.load_state_dict(weights)
    return decision.eval()
