"""How a leg's path gets into its target: over one border, or over strips too thin to stand in."""

from dataclasses import dataclass

import numpy as np
import shapely

from comp_ltl_ros.control.terrain import Terrain
from comp_ltl_ros.world.shapes import Area, Floats, polygons
from comp_ltl_ros.world.strips import TOUCHING

THIN = 1.1  # margins; the middle of a strip is at most this far from one of its borders
SIDE_REACH = 1.0  # metres from a strip within which its two sides are told apart, if they are one cell


@dataclass(frozen=True, eq=False)
class Crossing:
    """The cells along a path, in order. A cell comes twice if it lies on both sides of a strip."""

    cells: tuple[int, ...]
    middles: Floats | None = None  # over strips, a point of the path in each of the cells
    corner: int = 0  # over strips, the path's last corner before them


def find_crossing(terrain: Terrain, path: Floats) -> Crossing:
    """Return the cells to allow along a path. One wide enough to stand in never counts as a strip."""
    cells, line = terrain.cells, shapely.linestrings(path)
    source, target = cells.locate(path[0]), cells.locate(path[-1])
    direct = Crossing((source,) if source == target else (source, target))
    borders = terrain.borders_crossed(line)
    if borders <= ({terrain.border(source, target)} if source != target else set()):
        return direct

    outlines = [cells.areas[cell].boundary for border in borders for cell in terrain.cells_beside(border)]
    met = shapely.points(shapely.get_coordinates(shapely.intersection(outlines, line)))
    cuts = np.unique(shapely.line_locate_point(line, met).round(6))
    middles = shapely.get_coordinates(shapely.line_interpolate_point(line, (cuts[1:] + cuts[:-1]) / 2))
    strips = [cells.locate(middle) for middle in middles]
    # Through a point where borders cross, the robot clips one of the cells that the path only touches.
    for index, cut in reversed(list(enumerate(shapely.line_interpolate_point(line, cuts)))):
        touched = sorted(set(cells.near(cut, TOUCHING).tolist()) - {source, *strips, target})
        strips[index:index] = touched
        middles = np.insert(middles, [index] * len(touched), cut.coords[0], axis=0)
    if not strips or any(
        cells.areas[strip].boundary.distance(shapely.points(middle)) > THIN * terrain.border_margin
        for strip, middle in zip(strips, middles, strict=True)
    ):
        return direct
    corners = np.cumsum(np.hypot(*np.diff(path, axis=0).T))
    before, after = np.searchsorted(corners, cuts[[0, -1]]).clip(max=len(corners) - 1).tolist()
    return Crossing((source, *strips, target), np.vstack([path[before], middles, path[after + 1]]), before)


def areas_of(terrain: Terrain, crossing: Crossing) -> tuple[Area, ...]:
    """Return an area for each of a crossing's cells. Those of a cell that comes twice do not overlap."""
    cells, middles = crossing.cells, crossing.middles
    left, areas = {cell: terrain.cells.areas[cell] for cell in cells}, []
    for index in reversed(range(len(cells))):
        area = left[cell := cells[index]]
        if middles is not None and cell in cells[:index]:
            strip = terrain.cells.areas[cells[index - 1]]
            area = _far_side(terrain, area, strip, middles[index - 1], middles[index])
            left[cell] = left[cell].difference(area)
        areas.append(area)
    shapely.prepare(areas)
    return tuple(reversed(areas))


def _far_side(terrain: Terrain, area: Area, strip: Area, inside: Floats, beyond: Floats) -> Area:
    """Return the piece of an area around the point `beyond`, cut off along a strip at the point `inside`."""
    point = shapely.points(beyond)
    across = complex(*(beyond - shapely.get_coordinates(shapely.shortest_line(strip, point))[0]))
    ahead = SIDE_REACH * np.exp(1j * np.angle(across))
    corners = complex(*inside) + ahead * np.array([-1j, 1 - 1j, 1 + 1j, 1j])
    window = shapely.polygons(np.column_stack([corners.real, corners.imag]))
    pieces = polygons(window.intersection(area).intersection(terrain.free))
    return min(pieces, key=point.distance, default=shapely.Polygon())
