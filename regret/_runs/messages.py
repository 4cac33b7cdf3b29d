"""What the scheduler hears of a running job."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from regret._base.errors import InputError, RunError, describe
from regret._base.progress import Advanced, Checkpoint
from regret._base.record import Record


@dataclass
class Started:
    pass


@dataclass
class Incident:
    """A fault that cost no work."""

    text: str


@dataclass
class Stalled:
    """A call into the user's code has not returned."""

    text: str


@dataclass
class Done:
    record: Record
    cpu_seconds: float = 0.0


@dataclass
class Failed:
    message: str
    traceback: str = ""
    cpu_seconds: float = 0.0

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """The message is one line, which names the place where someone else's code raised."""
        message, frames = describe(error), traceback.extract_tb(error.__traceback__)
        if frames and not isinstance(error, InputError | RunError):
            last = frames[-1]
            message += f" (in {last.name}, {Path(last.filename).name}:{last.lineno})"
        return cls(message, "".join(traceback.format_exception(error)))


@dataclass
class Lost:
    """The job's worker died."""

    cause: str | None = None


Message = Started | Advanced | Checkpoint | Incident | Stalled | Done | Failed | Lost
