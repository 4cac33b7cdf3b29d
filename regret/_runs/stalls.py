"""Names a call into someone else's code that does not return, such as a simulator's `step`."""

import faulthandler
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from regret._runs.ownership import is_users

STALL_SECONDS = 60.0


def _print(text: str) -> None:
    with suppress(OSError, ValueError):
        print(f"Warning: {text}", file=sys.stderr)


@contextmanager
def naming_stalls(say: Callable[[str], None] = _print) -> Iterator[None]:
    """It only says so. A slow simulator is no fault, and the user knows which this is."""
    ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), ended, say), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        faulthandler.cancel_dump_traceback_later()


def user_has_other_threads() -> bool:
    """Whether another thread is in the user's code, which may draw from the global generators."""
    others = {thread.ident or 0 for thread in threading.enumerate()} - {threading.get_ident()}
    modules = (frame.f_globals.get("__name__") for other in others for frame in _stack(other))
    return any(name in sys.modules and is_users(sys.modules[name]) for name in modules)


def _watch(thread: int, ended: threading.Event, say: Callable[[str], None]) -> None:
    since: dict[FrameType, float] = {}
    named = None
    while True:
        # Compiled code that holds the interpreter's lock stops this thread too, but not this timer.
        with suppress(OSError, ValueError, RuntimeError):
            faulthandler.dump_traceback_later(max(2 * STALL_SECONDS, 60), file=2)
        if ended.wait(STALL_SECONDS / 12):
            return
        now = time.monotonic()
        since = {frame: since.get(frame, now) for frame in _stack(thread)}
        lasting = [frame for frame, start in since.items() if now - start >= STALL_SECONDS]
        if (frame := _culprit(lasting)) is not None and frame is not named:
            named, code = frame, frame.f_code
            say(
                f"{code.co_qualname} ({Path(code.co_filename).name}:{frame.f_lineno}) has not "
                f"returned for {STALL_SECONDS:.0f} s. If it is stuck, press Ctrl-C."
            )


def _stack(thread: int) -> Iterator[FrameType]:
    frame = sys._current_frames().get(thread)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _culprit(frames: list[FrameType]) -> FrameType | None:
    """Of the calls below regret's own, innermost first: the user's, or else a library's."""
    below = []
    for frame in frames:
        if (module := str(frame.f_globals.get("__name__"))).startswith("regret."):
            break
        if is_users(sys.modules.get(module)):
            return frame
        below.append(frame)
    return below[0] if below else None
