"""The legs that a follower was given, and which of them it is driving."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Protocol

from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.work import Stop


class LegLike(Protocol):
    """A task expression, and perhaps the path that a plan prefers. A plan's `Leg` is one."""

    @property
    def task(self) -> str: ...
    @property
    def route(self) -> Floats | None: ...
    @property
    def stop(self) -> Stop | None: ...


@dataclass(frozen=True, eq=False)
class TaskLeg:
    """A leg that need not come from a plan."""

    task: str
    route: Floats | None = None
    stop: Stop | None = None  # where the route ends, if the robot is to come to rest just there


class LegQueue:
    """The prefix, then the cycle `laps` times (0: for ever)."""

    def __init__(self, prefix: Sequence[LegLike] = (), cycle: Sequence[LegLike] = (), laps: int = 1) -> None:
        self.legs = [*prefix, *cycle]
        self._prefix, self._cycle, self._driven = len(prefix), len(cycle), 0
        self._total = len(prefix) + ((laps or math.inf) * len(cycle) if cycle else 0)

    @property
    def finished(self) -> bool:
        return self._driven >= self._total

    @property
    def index(self) -> int:
        """Where the leg being driven, or else the last one, stands in `legs`."""
        return self._index(int(min(self._driven, self._total - 1)))

    @property
    def laps_done(self) -> int:
        return max(self._driven - self._prefix, 0) // self._cycle if self._cycle else 0

    def advance(self) -> None:
        self._driven += 1

    def onward(self) -> Iterator[Floats]:
        """Yield the paths after the present leg's, as far as they are known, and up to the next stop."""
        for driven in takewhile(lambda driven: driven < self._total, count(self._driven + 1)):
            before, route = self.legs[self._index(driven - 1)], self.legs[self._index(driven)].route
            if route is None or before.stop is not None:
                return
            yield route

    def _index(self, driven: int) -> int:
        return driven if driven < self._prefix else self._prefix + (driven - self._prefix) % self._cycle
