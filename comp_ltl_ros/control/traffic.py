"""The site's speed limits and one-way regions, as the guard and the controllers need them."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Flags, Floats
from comp_ltl_ros.world.zones import one_ways, speed_limits

LIMIT_BUFFER = 0.05  # metres beyond the pose error by which a limit begins early: a control step at 1 m/s
SLIP_BACK = 0.04  # metres that the robot may lose in a one-way region, as it turns or settles
STEERS_BACK = 0.028  # and those that it may mean to lose
ACROSS = 0.5  # the cosine between a path and a one-way region's yaw, below which a swerve could go against it
SAMPLE_SPACING = 0.01  # metres along a braking path

Marks = Mapping[int, float]  # for each one-way region that the robot is in, how far along it has been
NO_MARKS: Marks = {}


class Traffic:
    """False if the site has neither. Points are complex numbers."""

    def __init__(self, roadmap: Roadmap) -> None:
        limits, lanes = speed_limits(roadmap.arena, roadmap.robot), one_ways(roadmap.arena)
        reach = LIMIT_BUFFER + roadmap.pose_error
        self._slow = shapely.STRtree([area.buffer(reach, quad_segs=4) for area, _ in limits])
        self._limits = [limit for _, limit in limits]
        self._lanes = shapely.STRtree([area for area, _ in lanes])
        self._headings = [complex(np.cos(yaw), np.sin(yaw)) for _, yaw in lanes]
        shapely.prepare([*self._slow.geometries, *self._lanes.geometries])

    def __bool__(self) -> bool:
        return bool(self._limits or self._headings)

    def limits_at(self, points: np.ndarray) -> Floats:
        """Return the speed limit at each point, which is infinite where there is none."""
        limits = np.full(len(points), np.inf)
        for zone, inside in _containing(self._slow, points):
            limits[inside] = limits[inside].clip(max=self._limits[zone])
        return limits

    def across_one_way(self, path: np.ndarray) -> Flags:
        """Say of each point of a path whether it is in a one-way region, and does not head well along it."""
        found, steps = np.zeros(len(path), bool), np.gradient(path)
        for lane, inside in _containing(self._lanes, path):
            found |= inside & ((steps / self._headings[lane]).real < ACROSS * np.abs(steps))
        return found

    def marks_at(self, point: complex, before: Marks, last_move: complex = 0j) -> Marks:
        """Return the marks once the robot is at a point. One that was carried back begins anew there."""
        marks = {}
        for lane, _ in _containing(self._lanes, np.array([point])):
            ahead = (point / self._headings[lane]).real
            if (mark := before.get(lane)) is None:  # the move that entered may have lost ground already
                move = point - last_move * np.linspace(0, 1, 16)
                inside = shapely.intersects_xy(self._lanes.geometries[lane], move.real, move.imag)
                mark = float((move[inside] / self._headings[lane]).real.max())
            marks[lane] = mark if ahead < mark < ahead + 2 * SLIP_BACK else ahead
        return marks

    def not_behind(self, point: complex, marks: Marks) -> complex:
        """Return the nearest point to steer at without losing too much ground."""
        for lane, mark in marks.items():
            heading = self._headings[lane]
            point += heading * max(mark - STEERS_BACK - (point / heading).real, 0.0)
        return point

    def allows(self, states: Sequence[State], marks: Marks) -> bool:
        """Say whether a robot that passes through these states keeps every limit and direction."""
        corners = np.array([complex(state.x, state.y) for state in states])
        squared_speeds = np.array([state.speed**2 for state in states])
        squared_speeds[0] = squared_speeds[:2].min()  # no command can change the present speed
        along = np.concatenate([[0], np.cumsum(np.abs(np.diff(corners)))])
        samples = np.union1d(along, np.arange(0, along[-1], SAMPLE_SPACING))
        path = np.interp(samples, along, corners)
        if (np.interp(samples, along, squared_speeds) > self.limits_at(path) ** 2).any():
            return False
        return not self.goes_back(path, marks)

    def goes_back(self, path: np.ndarray, marks: Marks) -> bool:
        """Say whether a path of close points loses too much ground in a one-way region."""
        for lane, inside in _containing(self._lanes, path):
            ahead = (path[inside] / self._headings[lane]).real
            farthest = np.maximum.accumulate(ahead.clip(marks.get(lane, -np.inf)))
            if (farthest - ahead).max() > max(SLIP_BACK, farthest[0] - ahead[0]) + 1e-9:
                return True
        return False


def _containing(areas: shapely.STRtree, points: np.ndarray) -> list[tuple[int, Flags]]:
    """Return each area that holds any of the points, and which."""
    if not len(areas):
        return []
    x, y = points.real, points.imag
    near = areas.query(shapely.box(x.min(), y.min(), x.max(), y.max())).tolist()
    found = ((index, shapely.intersects_xy(areas.geometries[index], x, y)) for index in near)
    return [(index, inside) for index, inside in found if inside.any()]
