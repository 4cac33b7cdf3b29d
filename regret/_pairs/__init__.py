"""The same moments as the training and the test environment show them."""

from regret._pairs.lockstep import Lockstep, collect_pairs
from regret._pairs.pairs import Pairs, Side

__all__ = ["Lockstep", "Pairs", "Side", "collect_pairs"]
