"""The record of a drive."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Floats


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
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([("t", "x", "y", "yaw", *self.events), *self.rows])
        return text.getvalue()
