"""Driven traces: the robot's true pose, the events and the actions, over time."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SAMPLE_SPACING = 0.005  # metres between the points at which labels and clearance are read
STOPPED_SPEED = 0.015  # m/s
REPORTED = ("sensed_x", "sensed_y")


@dataclass(frozen=True)
class Trace:
    """Between two rows the robot moves in a straight line. Events and counters keep the earlier values."""

    times: NDArray[np.float64]
    points: NDArray[np.float64]  # x and y for each time
    events: NDArray[np.bool_]  # for each time, one value for each of the arena's events
    yaws: NDArray[np.float64] | None = None  # unwrapped; None for a robot that has no heading
    reported: NDArray[np.float64] | None = None  # the reported x and y; None if they are the true ones
    counts: NDArray[np.float64] | None = None  # for each time, one value for each of the arena's counters
    actions: tuple[tuple[float, str], ...] = ()  # when each succeeded, and its name

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """The metres from each row to the next."""
        return np.linalg.norm(np.diff(self.points, axis=0), axis=1)

    @cached_property
    def along(self) -> NDArray[np.float64]:
        """The metres driven up to each row."""
        return np.concatenate([[0], np.cumsum(self.steps)])

    @property
    def at_rest(self) -> NDArray[np.bool_]:
        """Whether the robot stands still from each row to the next."""
        return self.steps <= STOPPED_SPEED * np.diff(self.times)

    def metres_at(self, time: float) -> float:
        return float(np.interp(time, self.times, self.along))

    def resampled(self) -> "Trace":
        """Return the trace with rows added, so that no thin region or obstacle lies between two of them."""
        added = np.interp(np.arange(0, self.along[-1], SAMPLE_SPACING), self.along, self.times)
        return self.at(np.union1d(self.times, added))

    def until(self, time: float) -> "Trace":
        early = self.at(np.append(self.times[self.times < time], min(time, self.times[-1])))
        return replace(early, actions=tuple(action for action in self.actions if action[0] <= time))

    def at(self, times: NDArray[np.float64]) -> "Trace":
        """Return the trace with rows at these times alone."""

        def between(points: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.column_stack([np.interp(times, self.times, axis) for axis in points.T])

        earlier = np.searchsorted(self.times, times, side="right") - 1
        return Trace(
            times,
            between(self.points),
            self.events[earlier],
            None if self.yaws is None else np.interp(times, self.times, self.yaws),
            None if self.reported is None else between(self.reported),
            None if self.counts is None else self.counts[earlier],
            self.actions,
        )


def read_trace(
    path: str | Path,
    events: Sequence[str] = (),
    counters: Sequence[str] = (),
    actions: Sequence[str] = (),
    *,
    heading: bool = False,
) -> Trace:
    """Read a CSV file with the columns t, x, y, one for each name given, and with `heading` a yaw."""
    columns = ["t", "x", "y", *events, *counters, *actions, *["yaw"] * heading]
    with Path(path).open(newline="") as file:
        reader = csv.DictReader(file, restval="nan")
        if missing := [name for name in columns if name not in (reader.fieldnames or [])]:
            raise ValueError(f"{path} has no column {missing[0]}")
        if has_reported := set(REPORTED) <= set(reader.fieldnames or []):
            columns += REPORTED
        rows = np.array([[float(row[name]) for name in columns] for row in reader])
    if not len(rows) or not np.isfinite(rows).all() or np.any(np.diff(rows[:, 0]) < 0):
        raise ValueError(f"{path} must have rows of finite numbers, in order of time")

    def values(names: Sequence[str]) -> NDArray[np.float64]:
        return rows[:, [columns.index(name) for name in names]]

    return Trace(
        times=rows[:, 0],
        points=rows[:, 1:3],
        events=values(events) != 0,
        yaws=np.unwrap(values(["yaw"])[:, 0]) if heading else None,
        reported=values(REPORTED) if has_reported else None,
        counts=values(counters),
        actions=tuple((float(rows[row, 0]), actions[column]) for row, column in np.argwhere(values(actions))),
    )
