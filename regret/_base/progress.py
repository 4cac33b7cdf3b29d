"""A running job's line to whoever started it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from regret._base.record import Record

REPORT_SECONDS = 0.25
CHECKPOINT_SECONDS = 60.0


@dataclass
class Advanced:
    steps: int


@dataclass
class Checkpoint:
    record: Record


class StaleCheckpoint(Exception):
    """The saved state cannot be brought back exactly, so the job must start again."""


class Progress:
    """
    Args:
        saved: The job's last checkpoint.
        interval: Seconds between checkpoints; None where they would not be kept.
    """

    dry_run = False
    """The job is only being timed."""

    def __init__(
        self,
        send: Callable[[Advanced | Checkpoint], None] = lambda message: None,
        saved: Record | None = None,
        interval: float | None = None,
    ) -> None:
        self.send, self.saved, self.interval = send, saved, interval
        self._reported = self._checkpointed = time.monotonic()

    def report(self, steps: int, snapshot: Callable[[], Record] | None = None) -> None:
        """Say how far the job is. `snapshot` is called only when a checkpoint is due."""
        now = time.monotonic()
        if now - self._reported >= REPORT_SECONDS:
            self.send(Advanced(int(steps)))
            self._reported = now
        if snapshot and self.interval is not None and now - self._checkpointed >= self.interval:
            self.send(Checkpoint(snapshot()))
            self._checkpointed = time.monotonic()
