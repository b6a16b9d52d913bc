"""Driven traces: the robot's true position and the events, over time."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SAMPLE_SPACING = 0.005  # metres between the points at which labels and clearance are read
STOPPED_SPEED = 0.015  # m/s


@dataclass(frozen=True)
class Trace:
    """Between two rows the robot moves in a straight line, and the events keep the earlier row's values."""

    times: NDArray[np.float64]
    points: NDArray[np.float64]  # x and y for each time
    events: NDArray[np.bool_]  # for each time, one value for each of the arena's events

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """The metres from each row to the next."""
        return np.linalg.norm(np.diff(self.points, axis=0), axis=1)

    @property
    def at_rest(self) -> NDArray[np.bool_]:
        """Whether the robot stands still from each row to the next."""
        return self.steps <= STOPPED_SPEED * np.diff(self.times)

    def resampled(self) -> "Trace":
        """Return the trace with rows added, so that no thin region or obstacle lies between two of them."""
        along = np.concatenate([[0], np.cumsum(self.steps)])
        times = np.union1d(self.times, np.interp(np.arange(0, along[-1], SAMPLE_SPACING), along, self.times))
        points = np.column_stack([np.interp(times, self.times, axis) for axis in self.points.T])
        return Trace(times, points, self.events[np.searchsorted(self.times, times, side="right") - 1])


def read_trace(path: str | Path, events: Sequence[str] = ()) -> Trace:
    """Read a CSV file with the columns t, x, y and one for each event. Other columns are ignored."""
    columns = ["t", "x", "y", *events]
    with Path(path).open(newline="") as file:
        reader = csv.DictReader(file, restval="nan")
        if missing := [name for name in columns if name not in (reader.fieldnames or [])]:
            raise ValueError(f"{path} has no column {missing[0]}")
        rows = np.array([[float(row[name]) for name in columns] for row in reader])
    if not len(rows) or not np.isfinite(rows).all() or np.any(np.diff(rows[:, 0]) < 0):
        raise ValueError(f"{path} must have rows of finite numbers, in order of time")
    return Trace(rows[:, 0], rows[:, 1:3], rows[:, 3:] != 0)
