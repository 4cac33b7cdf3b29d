"""What one measurement found, as plain data. Reports read this and nothing else."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Findings:
    """
    Attributes:
        data: The content of `result.json`; docs/run-folder.md describes each key.
        label: A short name, to tell it from others in a table or a figure.
        views: One sample of what the agent sees, under the keys `train/raw`, `train/filtered`,
            `test/raw` and `test/filtered`. Each is an RGB picture [H, W, 3] of uint8, or else the
            observation itself as float32. Any may be missing.
    """

    data: dict[str, Any]
    label: str
    views: dict[str, NDArray[Any]] = field(default_factory=dict)
