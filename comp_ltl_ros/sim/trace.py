"""The record of a drive."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Floats

COLUMNS, SENSED = ("t", "x", "y", "yaw"), ("sensed_x", "sensed_y")


@dataclass
class Trace:
    """The time, the true pose, each of the events and the reported position at every control step."""

    events: Sequence[str] = ()
    rows: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def points(self) -> Floats:
        return np.array([row[1:3] for row in self.rows]).reshape(-1, 2)

    def record(
        self, time: float, state: State, letter: frozenset[str] = frozenset(), sensed: State | None = None
    ) -> None:
        events = (int(event in letter) for event in self.events)
        self.rows.append((round(time, 6), *state[:3], *events, *(sensed or state)[:2]))

    def csv(self) -> str:
        if taken := sorted(set(self.events) & {*COLUMNS, *SENSED}):
            raise InputError(f"a trace has a column {taken[0]} of its own; give the event another name")
        text = io.StringIO()
        # A spreadsheet would run a name that starts like a formula.
        names = ["'" + name if name[:1] in "=+-@\t\r" else name for name in self.events]
        csv.writer(text, lineterminator="\n").writerows([(*COLUMNS, *names, *SENSED), *self.rows])
        return text.getvalue()
