"""The built-in prefilters: fixed first stages of a recognition policy."""

from regret.prefilters._general import Identity
from regret.prefilters._maze import Blind, HideColors, HideDoor, OneHot

__all__ = ["Blind", "HideColors", "HideDoor", "Identity", "OneHot"]
