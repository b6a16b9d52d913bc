"""An arena as edges: the line segments that the robot's centre may cross only where a corridor allows."""

from weakref import WeakKeyDictionary

import numpy as np
import shapely

from comp_ltl_ros.control.traffic import Traffic
from comp_ltl_ros.world.cells import Cells
from comp_ltl_ros.world.rays import edge_lines, outline_edges
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN, Roadmap
from comp_ltl_ros.world.scan import MAPPED_WITHIN
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Area, Floats, Indices, room_for_centre

TOLERANCE = 0.004  # metres by which an edge may stray from the outline that it stands for
BORDER_PIECE = 0.25  # metres; borders are cut up so that a portal can be opened in one
SOLID = -1  # in `between`, an edge that is no border
WINDOW = 2.5  # metres around the robot within which edges are kept at hand
RETURN_GRID = 0.03  # metres; laser returns are thinned to one in each such square
DEPTH_TOLERANCE = 0.015  # metres short of the planned depth at which a cell counts as entered


def most_of(margin: float) -> float:
    """Return the part of a planned margin that the robot must keep. The rest is for steering."""
    return max(margin - DEPTH_TOLERANCE, 0.7 * margin)


class Terrain:
    """Edges as the columns (x, y, dx, dy): solids grown by the robot's radius, and borders between cells.

    `between` tells for each edge which two cells it parts, or that it is `SOLID`.
    """

    def __init__(self, roadmap: Roadmap) -> None:
        self.cells, self.traffic = roadmap.cells, Traffic(roadmap)
        self.radius = roadmap.robot.radius
        self.margin, self.pose_error, self.room = roadmap.margin, roadmap.pose_error, roadmap.room
        self.border_margin = roadmap.border_margin
        self.depth = most_of(self.border_margin - self.pose_error) + self.pose_error
        self.extra_margin = max(self.margin - DEFAULT_MARGIN, 0.0)
        floor = roadmap.arena.floor
        self.free = shapely.simplify(room_for_centre(floor, self.radius - ARC_TOLERANCE), TOLERANCE)
        self._open_floor = room_for_centre(floor, MAPPED_WITHIN)
        shapely.prepare([self.free, self._open_floor])
        solids = outline_edges(self.free)
        borders, between = self._borders(roadmap.cells)
        self.edges: Floats = np.ascontiguousarray(np.hstack([solids, borders]))
        self.between: Indices = np.concatenate([np.full(solids.shape[1], SOLID), between])
        # What must be kept from each edge, beyond the margin that the skills have learned to keep.
        self.widths: Floats = self.extra_margin + (self.border_margin - self.margin) * (self.between != SOLID)
        self._index = shapely.STRtree(edge_lines(self.edges))
        self.forget_window()

    def forget_window(self) -> None:
        """Drop the edges kept at hand, so that what `near` returns does not depend on an earlier drive."""
        self._window = complex(np.inf), np.zeros(0, np.int64), np.zeros(0, complex), np.zeros(0)

    def border(self, one: int, other: int) -> int:
        """Return the value of `between` on the edges that part two cells."""
        return min(one, other) * len(self.cells.areas) + max(one, other)

    def cells_beside(self, border: int) -> tuple[int, int]:
        """Return the two cells that a value of `between` stands for."""
        return divmod(border, len(self.cells.areas))

    def borders_crossed(self, line: shapely.LineString) -> set[int]:
        """Return the values of `between` on the borders that a line meets."""
        return set(self.between[self._index.query(line, "intersects")].tolist()) - {SOLID}

    def beside(self, shape: shapely.Geometry, reach: float) -> Indices:
        """Return the edges within reach of a shape."""
        return self._index.query(shape, "dwithin", reach)

    def gaps(self, edges: Indices, shape: shapely.Geometry) -> Floats:
        """Return the distance from a shape to each of some edges."""
        return shapely.distance(self._index.geometries[edges], shape)

    def near(self, x: float, y: float, reach: float) -> Indices:
        """Return the edges within reach of a point, and perhaps some more."""
        # A robot asks about much the same spot several times in every step, so one wide answer is kept.
        centre, kept, middles, half_lengths = self._window
        point = complex(x, y)
        if abs(point - centre) + reach > WINDOW:
            wide = max(reach, WINDOW)
            kept = self._index.query(shapely.box(x - wide, y - wide, x + wide, y + wide))
            starts, sides = np.array([1, 1j]) @ self.edges[:, kept].reshape(2, 2, -1)
            middles, half_lengths = starts + sides / 2, np.abs(sides) / 2
            self._window = point, kept, middles, half_lengths
        return kept[np.abs(middles - point) - half_lengths <= reach]

    def unmapped(self, returns: Floats) -> Area | None:
        """Return those of the (k, 2) laser returns that no known solid explains, grown by the radius."""
        unmapped = returns[shapely.contains_xy(self._open_floor, *returns.T)] if len(returns) else returns
        if not len(unmapped):
            return None
        thinned = unmapped[np.unique((unmapped // RETURN_GRID) @ [1, 1j], return_index=True)[1]]
        return shapely.multipoints(thinned).buffer(self.radius, quad_segs=4).simplify(2 * TOLERANCE)

    def _borders(self, cells: Cells) -> tuple[Floats, Indices]:
        lines = shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(cells.areas))))
        between = np.array([self._parted_by(line) for line in lines])
        pieces = shapely.segmentize(shapely.simplify(lines, TOLERANCE), BORDER_PIECE)
        points, line = shapely.get_coordinates(pieces, return_index=True)
        joined = line[1:] == line[:-1]
        edges = np.hstack([points[:-1], np.diff(points, axis=0)])[joined].T
        reachable = shapely.intersects(self.free, edge_lines(edges))
        return edges[:, reachable], between[line[1:][joined][reachable]]

    def _parted_by(self, line: shapely.LineString) -> int:
        points = shapely.get_coordinates(line)
        sides = np.diff(points, axis=0)
        longest = np.argmax(np.hypot(*sides.T))
        middle, (dx, dy) = points[longest] + sides[longest] / 2, sides[longest]
        aside = 1e-7 * np.array([-dy, dx]) / np.hypot(dx, dy)
        return self.border(self.cells.locate(middle + aside), self.cells.locate(middle - aside))


_terrains: WeakKeyDictionary[Roadmap, Terrain] = WeakKeyDictionary()


def terrain_of(roadmap: Roadmap) -> Terrain:
    """Return a roadmap's terrain, which is made once: on a large map that takes a second or two."""
    if roadmap not in _terrains:
        _terrains[roadmap] = Terrain(roadmap)
    return _terrains[roadmap]
