"""The record of a drive."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.work import Counts

COLUMNS, SENSED = ("t", "x", "y", "yaw"), ("sensed_x", "sensed_y")


@dataclass
class Trace:
    """A row for each control step: the time, the true pose, these columns, and the reported position."""

    events: Sequence[str] = ()
    counters: Sequence[str] = ()
    actions: Sequence[str] = ()  # each is 1 on the rows at which it succeeded
    has_battery: bool = False
    rows: list[tuple[float, ...]] = field(default_factory=list)

    @classmethod
    def of(cls, arena: Arena, robot: Robot) -> "Trace":
        """Return an empty trace with all the columns that a robot has in an arena."""
        counters, actions = [c.name for c in arena.counters], [action.name for action in arena.actions]
        return cls(arena.events, counters, actions, bool(robot.range))

    @property
    def columns(self) -> tuple[str, ...]:
        return (
            *COLUMNS,
            *self.events,
            *self.counters,
            *self.actions,
            *["battery"] * self.has_battery,
            *SENSED,
        )

    @property
    def points(self) -> Floats:
        return np.array([row[1:3] for row in self.rows]).reshape(-1, 2)

    def record(
        self,
        time: float,
        state: State,
        letter: frozenset[str] = frozenset(),
        sensed: State | None = None,
        *,
        counts: Counts = (),
        done: str | None = None,
        battery: float = 1.0,
    ) -> None:
        """Add a row. `done` is the action that has just succeeded."""
        events = (int(event in letter) for event in self.events)
        work = (*counts, *(int(action == done) for action in self.actions), *[battery] * self.has_battery)
        self.rows.append((round(time, 6), *state[:3], *events, *work, *(sensed or state)[:2]))

    def names_true(self, row: Sequence[float]) -> frozenset[str]:
        """Return the events that are on in a row, its counters above 0, and the action that it did."""
        names = (*self.events, *self.counters, *self.actions)
        return frozenset(name for name, value in zip(names, row[len(COLUMNS) :], strict=False) if value)

    def csv(self) -> str:
        if taken := [name for name, count in Counter(self.columns).items() if count > 1]:
            kind = (
                "event" if taken[0] in self.events else "counter" if taken[0] in self.counters else "action"
            )
            raise InputError(f"a trace has a column {taken[0]} of its own; give the {kind} another name")
        text = io.StringIO()
        # A spreadsheet would run a name that starts like a formula.
        names = ["'" + name if name[:1] in "=+-@\t\r" else name for name in self.columns]
        csv.writer(text, lineterminator="\n").writerows([names, *self.rows])
        return text.getvalue()
