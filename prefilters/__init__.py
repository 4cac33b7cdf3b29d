"""The built-in prefilters: fixed first stages of a recognition policy."""

from regret.prefilters import _wrapping as _wrapping
from regret.prefilters._general import Identity
from regret.prefilters._maze import Blind, HideColors, HideDoor, OneHot
from regret.prefilters._pong import JustCounter, JustGameField, NoCounter

__all__ = [
    "Blind",
    "HideColors",
    "HideDoor",
    "Identity",
    "JustCounter",
    "JustGameField",
    "NoCounter",
    "OneHot",
]
