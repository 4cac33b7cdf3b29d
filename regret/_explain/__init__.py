"""What an encoder lost, and at which layer. No policy is trained here."""

from regret._explain.explanation import (
    BRIEF,
    FULL,
    explain_features,
    explain_pairs,
    explain_sample,
)
from regret._explain.moments import COPIES, Sample, collect, share_their_state

__all__ = [
    "BRIEF",
    "COPIES",
    "FULL",
    "Sample",
    "collect",
    "explain_features",
    "explain_pairs",
    "explain_sample",
    "share_their_state",
]
