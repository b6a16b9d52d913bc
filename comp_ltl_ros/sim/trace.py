"""The record of a drive."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Floats

COLUMNS = ("t", "x", "y", "yaw")


@dataclass
class Trace:
    """The time, the true pose and each of the events at every control step."""

    events: Sequence[str] = ()
    rows: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def points(self) -> Floats:
        return np.array([row[1:3] for row in self.rows]).reshape(-1, 2)

    def record(self, time: float, state: State, letter: frozenset[str] = frozenset()) -> None:
        self.rows.append((round(time, 6), *state[:3], *(int(event in letter) for event in self.events)))

    def csv(self) -> str:
        if taken := sorted(set(self.events) & set(COLUMNS)):
            raise InputError(f"a trace has a column {taken[0]} of its own; give the event another name")
        text = io.StringIO()
        # A spreadsheet would run a name that starts like a formula.
        names = ["'" + name if name[:1] in "=+-@\t\r" else name for name in self.events]
        csv.writer(text, lineterminator="\n").writerows([(*COLUMNS, *names), *self.rows])
        return text.getvalue()
