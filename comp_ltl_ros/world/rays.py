"""Rays and distances against line segments, batched, for numpy arrays and torch tensors alike."""

from types import ModuleType
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.world.dynamics import Number
from comp_ltl_ros.world.shapes import Area, Floats, outline_segments, polygons

TINY = 1e-12


class Segments(NamedTuple):
    """Line segments along the last axis: where each starts, and the vector to its end."""

    x: Number
    y: Number
    dx: Number
    dy: Number

    def seen_from(self, x: Number, y: Number) -> "Segments":
        """Return the segments with the origin moved to a point."""
        return Segments(self.x - x, self.y - y, self.dx, self.dy)

    def nearest_points(self) -> tuple[Number, Number]:
        """Return each segment's nearest point to the origin."""
        along = -(self.x * self.dx + self.y * self.dy) / (self.dx * self.dx + self.dy * self.dy + TINY)
        along = along.clip(0, 1)
        return self.x + along * self.dx, self.y + along * self.dy

    def crossed_by(self, x: Number, y: Number) -> Number:
        """Say for each segment whether the line from the origin to a point crosses it."""
        start_side = x * self.y - y * self.x
        end_side = start_side + x * self.dy - y * self.dx
        origin_side = self.x * self.dy - self.y * self.dx
        point_side = origin_side - (end_side - start_side)
        return ((start_side > 0) != (end_side > 0)) & ((origin_side > 0) != (point_side > 0))

    def inverse_ranges(self, cos: Number, sin: Number, xp: ModuleType) -> Number:
        """Return 1 / distance to the first segment on each ray from the origin, or 0 where there is none.

        The rays' directions lie along the last axis of `cos` and `sin`.
        """
        # A ray is a * start + b * end. It hits where neither a nor b is negative, at a distance 1 / (a + b).
        area = self.x * self.dy - self.y * self.dx
        scale = area / (area * area + TINY)
        rays = xp.stack([cos, sin], -1)
        a = rays @ xp.stack([(self.y + self.dy) * scale, -(self.x + self.dx) * scale], -2)
        b = rays @ xp.stack([-self.y * scale, self.x * scale], -2)
        return xp.amax((a + b) * (xp.minimum(a, b) >= 0), -1)


def outline_edges(area: Area) -> Floats:
    """Return the sides of an area as the columns (x, y, dx, dy), with the area on their left."""
    sides = outline_segments(polygons(area))[0]
    return np.vstack([sides[:, :2].T, (sides[:, 2:] - sides[:, :2]).T])


def edge_lines(edges: Floats) -> np.ndarray:
    """Return such columns as shapely lines."""
    return shapely.linestrings(np.stack([edges[:2].T, (edges[:2] + edges[2:]).T], axis=1))
