"""What an action space means. Training and evaluation ask this, and never look at the space."""

from gymnasium import Space

from regret._base.errors import InputError
from regret._base.types import Json
from regret._spaces.actions.box import BoxActions
from regret._spaces.actions.discrete import DiscreteActions
from regret._spaces.actions.kind import Actions, NonFinite
from regret._spaces.actions.multi_binary import MultiBinaryActions
from regret._spaces.actions.multi_discrete import MultiDiscreteActions

__all__ = ["KINDS", "Actions", "NonFinite", "actions_from", "actions_of"]

KINDS: tuple[type[Actions], ...] = (
    DiscreteActions,
    BoxActions,
    MultiDiscreteActions,
    MultiBinaryActions,
)


def actions_of(space: Space[object], label: str = "The environment") -> Actions:
    for kind in KINDS:
        if isinstance(space, kind.space_type):
            return kind(space)
    *others, last = (kind.space_type.__name__ for kind in KINDS)
    raise InputError(
        f"{label} acts in {space}, but heads act in {', '.join(others)} or {last} spaces. "
        "Convert it with a gymnasium.ActionWrapper."
    )


def actions_from(facts: Json) -> Actions:
    """The inverse of `Actions.facts`."""
    kind = next(kind for kind in KINDS if kind.stored_key in facts)
    return kind(kind.space_from(facts))
