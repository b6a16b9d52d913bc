"""Finds the shift and turn that lay a laser's returns on the map's walls."""

import math
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.world.shapes import Area, Floats, outline_segments, polygons

WALL_SPACING = 0.05  # metres between the points that stand for the walls
FACING = 0.12  # metres that a wall is taken to be further off, for each radian that it faces away
MOST_RETURNS, FEWEST_RETURNS = 90, 10
RETURN_NOISE = 0.02  # metres by which a return may miss its mapped wall
INDEPENDENT_RETURNS = 12  # neighbouring returns share the map's errors, so more than these add nothing
YAW_ERROR = 0.05  # radians: the standard deviation of the heading before the match
SETTLED = 0.004  # metres; a smaller step ends the search
MOST_STEPS = 8


class Match(NamedTuple):
    shift: complex
    turn: float  # radians, about the robot
    covariance: Floats  # (2, 2), of the position afterwards


class ScanMatcher:
    """Robust point-to-line matching. Along a bare corridor, or with nothing in sight, it corrects nothing."""

    def __init__(self, floor: Area) -> None:
        from scipy.spatial import KDTree  # slow to import, and an exact pose never needs it

        starts, ends = outline_segments(polygons(floor))[0].view(complex).T
        counts = np.ceil(np.abs(ends - starts) / WALL_SPACING).astype(int)
        side = np.repeat(np.arange(len(counts)), counts)
        share = (np.arange(len(side)) - (np.cumsum(counts) - counts)[side] + 0.5) / counts[side]
        self._points = starts[side] + share * (ends - starts)[side]
        self._normals = (1j * (ends - starts) / np.abs(ends - starts))[side]  # towards the floor
        self._tree = KDTree(_rows(self._points, FACING * self._normals))

    def match(self, position: complex, covariance: Floats, returns: Floats) -> Match | None:
        """Weigh the (k, 2) returns against a position that is known to within a covariance."""
        if len(returns) < FEWEST_RETURNS:
            return None
        rays = returns[:: math.ceil(len(returns) / MOST_RETURNS)] @ [1, 1j] - position
        back, prior = -FACING * rays / (np.abs(rays) + 1e-9), np.zeros((3, 3))
        prior[:2, :2], prior[2, 2] = np.linalg.inv(covariance), YAW_ERROR**-2
        move, scale = np.zeros(3), max(2 * math.sqrt(covariance.trace()), 2 * RETURN_NOISE)
        for _ in range(MOST_STEPS):
            turned = rays * complex(math.cos(move[2]), math.sin(move[2]))
            points = position + complex(move[0], move[1]) + turned
            nearest = self._tree.query(_rows(points, back))[1]
            normals, misses = self._normals[nearest], points - self._points[nearest]
            weights = (1 + (np.abs(misses) / scale) ** 2) ** -2  # returns from unmapped things count little
            weights *= min(INDEPENDENT_RETURNS / (weights.sum() + 1e-9), 1) / RETURN_NOISE**2
            slopes = np.array([normals.real, normals.imag, (turned.conj() * normals).imag])
            information = prior + (slopes * weights) @ slopes.T
            pull = (slopes * weights) @ (misses * normals.conj()).real + prior @ move
            move -= (step := np.linalg.solve(information, pull))
            if scale <= 2 * RETURN_NOISE and np.abs(step).max() < SETTLED:
                break
            scale = max(scale / 2, 2 * RETURN_NOISE)
        return Match(complex(move[0], move[1]), float(move[2]), np.linalg.inv(information)[:2, :2])


def _rows(points: np.ndarray, directions: np.ndarray) -> Floats:
    return np.column_stack([points, directions]).view(float)
