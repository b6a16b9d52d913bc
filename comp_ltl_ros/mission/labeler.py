"""Turns poses and events into the letters of the robot's word."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import shapely

from comp_ltl_ros.errors import Code, InputError
from comp_ltl_ros.world.cells import Cells

BORDER_NOISE = 0.03  # metres; under the margin, so that no planned entry is taken for noise
EXACT_NOISE = 0.001  # the same for an exact pose, which can still tremble on a border
SETTLE_POSES = 10  # a return that lasts for this many poses is real, however shallow
JUMP_SLACK = 0.3  # metres by which a step must outrun the robot to be a jump

Point = tuple[float, float]


@dataclass(frozen=True)
class Reading:
    """A letter of the word. A `guessed` one lies on the line of a jump, so it may never have been true."""

    letter: frozenset[str]
    time: float
    point: Point  # one at which the letter is true
    guessed: bool = False


def is_jump(before: Point, after: Point, seconds: float, max_speed: float) -> bool:
    """Say whether the robot cannot have driven between two positions in that time."""
    return math.dist(before, after) > max_speed * max(seconds, 0) + JUMP_SLACK


class Labeler:
    """Reports every cell on the line between two poses, and every change of an event.

    A first crossing is reported at once. Only a shallow return straight after it is held back, as noise.
    """

    def __init__(self, cells: Cells, events: Iterable[str] = (), *, max_speed: float) -> None:
        self.point: Point = (math.nan, math.nan)  # the latest position at which `letter` was true
        self._cells = cells
        self._max_speed = max_speed
        self._noise = BORDER_NOISE
        self._events = dict.fromkeys(events, False)
        self._last: tuple[Point, float] | None = None
        self._cell: int | None = None  # the cell reported last
        self._just_left: int | None = None  # the one before it, while the robot is still on their border
        self._held = 0  # poses in a row that were back in that one

    @property
    def letter(self) -> frozenset[str] | None:
        """What is true now, or None before the first pose."""
        if self._cell is None:
            return None
        return self._cells.letters[self._cell].union(name for name, true in self._events.items() if true)

    def move(self, point: Iterable[float], time: float, *, exact: bool = False) -> list[Reading]:
        """Return the letters written by driving straight from the last pose to this one."""
        x, y = point
        self._noise = EXACT_NOISE if exact else BORDER_NOISE
        last, self._last = self._last, ((x, y), time)
        if last is None:
            self.point = (x, y)
            return self._enter([self._cells.locate((x, y))], time, (x, y))
        before, then = last
        if before == (x, y) and not self._held:
            return []
        crossed = self._without_noise(list(self._cells.crossed(before, (x, y))), (x, y))
        jumped = is_jump(before, (x, y), time - then, self._max_speed)
        readings = self._enter(crossed[:-1], time, (x, y), guessed=jumped)
        readings += self._enter(crossed[-1:], time, (x, y))
        if self._just_left is not None and self._distance(self._just_left, (x, y)) > 2 * self._noise:
            self._just_left = None
        if not self._held:
            self.point = (x, y)
        return readings

    def set_event(self, name: str, value: bool, time: float) -> list[Reading]:
        """Return the letters written by setting an event: none if it has that value or there is no pose."""
        self.check_event(name)
        if self._events[name] == value:
            return []
        readings = []
        if self._held and self._last and self._just_left is not None:  # the event may forbid that very cell
            self.point = self._last[0]
            readings = self._enter([self._just_left], time, self.point)
        self._events[name] = value
        letter = self.letter
        return readings if letter is None else [*readings, Reading(letter, time, self.point)]

    def check_event(self, name: str) -> None:
        if name not in self._events:
            known = f"its events are {', '.join(self._events)}" if self._events else "it lists no events"
            raise InputError(f"the arena has no event {name}; {known}", Code.UNKNOWN_NAME)

    def _without_noise(self, crossed: list[int], point: Point) -> list[int]:
        """Drop from a step's cells what only wavers about the border crossed last."""
        if self._cell is None or self._just_left is None or not {self._cell, self._just_left} >= set(crossed):
            return crossed
        self._held = 0 if crossed[-1] == self._cell else self._held + 1
        if self._held and (self._held >= SETTLE_POSES or self._distance(self._cell, point) > self._noise):
            return [self._just_left]
        return []

    def _enter(self, cells: list[int], time: float, near: Point, *, guessed: bool = False) -> list[Reading]:
        readings = []
        for cell in cells:
            if cell != self._cell:
                before = self.letter
                self._just_left, self._cell, self._held = self._cell, cell, 0
                if (letter := self.letter) is not None and letter != before:
                    readings.append(Reading(letter, time, self._nearest(cell, near), guessed))
        return readings

    def _distance(self, cell: int, point: Point) -> float:
        return float(shapely.distance(self._cells.areas[cell], shapely.Point(point)))

    def _nearest(self, cell: int, point: Point) -> Point:
        x, y = shapely.shortest_line(self._cells.areas[cell], shapely.Point(point)).coords[0]
        return x, y
