"""The limit on planning time, and cancelling."""

import time
from collections.abc import Callable

from numba.core import event

from comp_ltl_ros.errors import Code, LimitError, MissionError

MAX_SECONDS = 20

Checkpoint = Callable[[], None]

_compiling = event.TimingListener()
event.register("numba:compile", _compiling)


def _clock() -> float:
    """Return seconds that stand still while numba compiles, which it does once after an install."""
    return time.monotonic() - (float(_compiling.duration) if _compiling.done else 0.0)


def start_deadline(cancelled: Callable[[], bool] | None = None, share: float = 1.0) -> Checkpoint:
    """Return a function for long work to call now and then. It raises when the work must end.

    The work may take this share of the limit.
    """
    end = _clock() + share * MAX_SECONDS

    def checkpoint() -> None:
        if cancelled is not None and cancelled():
            raise MissionError("cancelled while planning", Code.CANCELLED)
        if _clock() > end:
            raise LimitError(f"planning passed the limit of {MAX_SECONDS} s; split the mission into several")

    return checkpoint
