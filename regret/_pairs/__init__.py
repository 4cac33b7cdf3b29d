"""The same moments as the training and the test environment show them."""

from regret._pairs.lockstep import COPIES, EXPLORATION, OBSERVATION_BYTES, Lockstep, collect_pairs
from regret._pairs.pairs import LARGEST_VECTOR, Pairs, Side

__all__ = [
    "COPIES",
    "EXPLORATION",
    "LARGEST_VECTOR",
    "OBSERVATION_BYTES",
    "Lockstep",
    "Pairs",
    "Side",
    "collect_pairs",
]
