"""The same moments as the training and the test environment show them."""

from regret._pairs.lockstep import COPIES, EXPLORATION, Lockstep, collect_pairs
from regret._pairs.pairs import LARGEST_VECTOR, Pairs, Side

__all__ = ["COPIES", "EXPLORATION", "LARGEST_VECTOR", "Lockstep", "Pairs", "Side", "collect_pairs"]
