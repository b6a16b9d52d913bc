"""The limit on planning time, and cancelling."""

import time
from collections.abc import Callable

from comp_ltl_ros.errors import Code, LimitError, MissionError

MAX_SECONDS = 20

Checkpoint = Callable[[], None]


def start_deadline(cancelled: Callable[[], bool] | None = None, share: float = 1.0) -> Checkpoint:
    """Return a function for long work to call now and then. It raises when the work must end.

    The work may take this share of the limit.
    """
    end = time.monotonic() + share * MAX_SECONDS

    def checkpoint() -> None:
        if cancelled is not None and cancelled():
            raise MissionError("cancelled while planning", Code.CANCELLED)
        if time.monotonic() > end:
            raise LimitError(f"planning passed the limit of {MAX_SECONDS} s; split the mission into several")

    return checkpoint
