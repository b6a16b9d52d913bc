"""The plane cut into cells: connected areas in which the same propositions hold."""

from collections import defaultdict

import numpy as np
import shapely

from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.shapes import Area, Indices, Point, polygons

ONE_BORDER = 0.01  # borders closer than this are one border
_SNAP = 0.999 * ONE_BORDER
_SURROUND = 2.0  # metres by which the cells reach past the arena's bounds

Letter = frozenset[str]


def spell(letter: Letter) -> str:
    """Write a letter as one word: `blue+box`, or `_` for bare floor."""
    return "+".join(sorted(letter)) or "_"


class Cells:
    """The overlay of an arena's regions. Walls play no part in it."""

    def __init__(self, arena: Arena) -> None:
        self._frame = shapely.box(*(np.array(arena.bounds) + np.repeat([-_SURROUND, _SURROUND], 2)))
        clipped = shapely.intersection(
            np.array([region.area for region in arena.regions], object), self._frame
        )
        shapes = _join_close_borders(np.array([shapely.MultiPolygon(polygons(a)) for a in clipped], object))
        borders = shapely.union_all([self._frame.boundary, *shapely.boundary(shapes)])
        faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(borders)))

        letters: list[Letter] = [frozenset()] * len(faces)
        inner_points = shapely.STRtree(shapely.point_on_surface(faces))
        for region, face in inner_points.query(shapes, "intersects").T.tolist():
            letters[face] |= arena.regions[region].propositions
        alike = defaultdict(list)
        for face, letter in zip(faces, letters, strict=True):
            alike[letter].append(face)

        self.areas: list[Area] = []
        self.letters: list[Letter] = []
        for letter, group in alike.items():
            pieces = polygons(shapely.union_all(group)) if len(group) > 1 else group
            self.areas += pieces
            self.letters += [letter] * len(pieces)
        shapely.prepare(self.areas)
        self._tree = shapely.STRtree(self.areas)

    def locate(self, point: Point) -> int:
        """Return the cell of a point. A border belongs to the side with more labels."""
        position = shapely.points(point[0], point[1])
        near = self._tree.query(position)
        found = near[shapely.intersects(self._tree.geometries[near], position)].tolist()
        return int(
            max(found, key=lambda cell: len(self.letters[cell])) if found else self._tree.nearest(position)
        )

    def near(self, shape: shapely.Geometry, reach: float) -> Indices:
        """Return the cells within reach of a shape."""
        return self._tree.query(shape, "dwithin", reach)

    def letters_near(self, start: Point, end: Point, reach: float) -> dict[Letter, float]:
        """Return the letters that hold within reach of a straight move, each with its distance."""
        at_rest = start[0] == end[0] and start[1] == end[1]
        move = shapely.points(end[0], end[1]) if at_rest else shapely.linestrings([start[:2], end[:2]])
        near = self.near(move, reach)
        gaps = shapely.distance(self._tree.geometries[near], move).tolist()
        return {
            self.letters[cell]: gap
            for gap, cell in sorted(zip(gaps, near.tolist(), strict=True), reverse=True)
        }

    def crossed(self, start: Point, end: Point) -> list[int]:
        """Return the cells along a straight move, in order, from the start's to the end's."""
        first = self.locate(start)
        line = shapely.linestrings([start[:2], end[:2]])
        if line.length == 0 or shapely.contains_properly(self.areas[first], line):
            return [first]
        met = shapely.intersection(self._tree.geometries[self._tree.query(line)], line)
        cuts = np.unique(shapely.line_locate_point(line, shapely.points(shapely.get_coordinates(met))))
        middles = ((cuts[1:] + cuts[:-1]) / 2)[np.diff(cuts) > 1e-9]
        order = [first]
        for point in (*shapely.get_coordinates(shapely.line_interpolate_point(line, middles)), end):
            if (cell := self.locate(point)) != order[-1]:
                order.append(cell)
        return order


def _join_close_borders(shapes: np.ndarray) -> np.ndarray:
    """Make borders that run side by side pass through the same corners, so that no sliver lies between them.

    Every shape is snapped once, to one set of corners. Snapping them pair by pair would part borders
    that were already one.
    """
    outlines = shapely.boundary(shapes)
    corners = _corners_alongside(outlines)
    shape, corner = shapely.STRtree(corners).query(outlines, "dwithin", _SNAP)
    for index in np.unique(shape):
        snapped = shapely.snap(shapes[index], shapely.multipoints(corners[corner[shape == index]]), _SNAP)
        snapped = shapely.MultiPolygon(polygons(shapely.make_valid(snapped, method="structure")))
        if snapped.area > shapes[index].area / 2:  # a hairline region must not vanish
            shapes[index] = snapped
    return shapes


def _corners_alongside(outlines: np.ndarray) -> np.ndarray:
    """Return the corners that lie on or beside another outline, and of several close together just one."""
    one, other = shapely.STRtree(outlines).query(outlines, "dwithin", _SNAP)
    one, other = one[one < other], other[one < other]
    sizes = shapely.get_num_coordinates(outlines)
    simpler = np.where(sizes[one] <= sizes[other], one, other)
    bands = shapely.buffer(outlines[simpler], ONE_BORDER, quad_segs=1)
    shared = shapely.length(shapely.intersection(bands, outlines[one + other - simpler]))
    alongside = shared > 8 * ONE_BORDER  # borders that merely cross stay as they are
    pairs = outlines[np.stack([one[alongside], other[alongside]])]

    points, owner = shapely.get_coordinates(pairs.ravel(), return_index=True)
    shapely.prepare(outlines)
    beside = shapely.dwithin(pairs[::-1].ravel()[owner], shapely.points(points), _SNAP)
    corners = shapely.points(np.unique(points[beside], axis=0))
    kept = np.ones(len(corners), bool)
    for first, second in shapely.STRtree(corners).query(corners, "dwithin", _SNAP).T.tolist():
        kept[second] &= first >= second or not kept[first]
    return corners[kept]
