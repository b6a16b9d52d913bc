"""Fits the text of a picture: wraps the title, and puts each region's label where it hides nothing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from comp_ltl_ros.world.shapes import Area, Floats, polygons

POINTS_PER_INCH = 72
LINE_SPACING = 1.2  # times the font size
_LABEL_SIZE = 8  # points
_MAX_TITLE_LINES = 8
_GAPS = (4, 12, 24, 40)  # points between a region and a label beside it, in order of preference
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])


def wrap_title(title: str, width: float, font_size: float) -> list[str]:
    """Break a title into lines of at most `width` points. One that needs too many lines ends in dots."""
    lines: list[str] = []
    rest = " ".join(title.split())
    while rest and len(lines) < _MAX_TITLE_LINES:
        # No character is narrower than a fifth of the font size.
        widths = np.cumsum([_width(character, font_size) for character in rest[: int(5 * width / font_size)]])
        end = max(int(np.searchsorted(widths, width)), 1)
        if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > 0:
            end = space
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    if rest:
        lines[-1] = lines[-1][:-4] + " …"
    return lines


def draw_labels(
    axes: Axes, labelled: Sequence[tuple[str, Area]], room: Sequence[float], scale: float, colour: str
) -> None:
    """Write each label inside its area if it fits there, and otherwise beside it, joined by a line.

    The areas come largest first, as they are drawn. Labels stay within the rectangle `room` if they can.
    `scale` is in points per metre.
    """
    style: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "fontsize": _LABEL_SIZE,
        "color": colour,
        "zorder": 5,
    }
    taken, outside = [], []
    for index, (label, area) in enumerate(labelled):
        piece = _visible_piece(area, [smaller for _, smaller in labelled[index + 1 :]])
        half_size = _size(label) / scale / 2
        if (centre := _spot_inside(piece, half_size)) is None:
            outside.append((label, piece, half_size))
            taken.append(piece.bounds)
        else:
            axes.text(centre[0], centre[1], label, in_layout=False, **style)
            taken.append((*(centre - half_size), *(centre + half_size)))

    lines = []
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}  # walls are as dark as the text
    for label, piece, half_size in outside:
        box = _box_beside(piece, half_size, np.array(taken), room, scale)
        taken.append(tuple(box))
        centre = (box[:2] + box[2:]) / 2
        axes.text(centre[0], centre[1], label, in_layout=False, bbox=backing, **style)
        lines.append(shapely.get_coordinates(shapely.shortest_line(shapely.Point(centre), piece)))
    axes.add_collection(
        LineCollection(lines, colors=colour, linewidths=0.6, zorder=4.9, clip_on=False, in_layout=False),
        autolim=False,
    )


def _visible_piece(area: Area, drawn_over: Sequence[Area]) -> shapely.Polygon:
    """Return the largest piece of an area that no other covers, or of the whole if all is covered."""
    clear = area.difference(shapely.union_all([other for other in drawn_over if other.intersects(area)]))
    return max(polygons(clear if clear.area > 0 else area), key=lambda piece: piece.area)


def _spot_inside(piece: shapely.Polygon, half_size: Floats) -> Floats | None:
    """Return the place nearest the centroid at which a label lies wholly in the piece, if there is one."""
    left, bottom, right, top = piece.bounds
    centroid = shapely.get_coordinates(piece.centroid)
    grid = np.stack(np.meshgrid(np.linspace(left, right, 11), np.linspace(bottom, top, 11)), -1).reshape(
        -1, 2
    )
    spots = np.vstack([centroid, shapely.get_coordinates(piece.point_on_surface()), grid])
    shapely.prepare(piece)
    spots = spots[shapely.contains(piece, shapely.box(*(spots - half_size).T, *(spots + half_size).T))]
    return spots[np.linalg.norm(spots - centroid, axis=1).argmin()] if len(spots) else None


def _box_beside(
    piece: shapely.Polygon, half_size: Floats, taken: Floats, room: Sequence[float], scale: float
) -> Floats:
    """Return the rectangle next to a piece that hides least of those `taken` and sticks out least."""
    low, high = np.reshape(piece.bounds, (2, 2))
    reach = (high - low) / 2 + half_size
    centres = np.vstack([(low + high) / 2 + _SIDES * (reach + gap / scale) for gap in _GAPS])
    boxes = np.hstack([centres - half_size, centres + half_size])
    cost = _overlap(boxes, taken) + 4 * half_size.prod() - _overlap(boxes, np.array([room]))
    return boxes[np.round(cost * scale**2).argmin()]  # rounded, so that the first of equals wins


def _overlap(boxes: Floats, others: Floats) -> Floats:
    """Return the summed area that each rectangle shares with the others."""
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    return sides.clip(0).prod(axis=2).sum(axis=1)


def _size(label: str) -> Floats:
    """Return a label's width and height in points, with a little space round it."""
    lines = label.split("\n")
    width = max(sum(_width(character, _LABEL_SIZE) for character in line) for line in lines)
    return np.array([width + 3, LINE_SPACING * _LABEL_SIZE * len(lines) + 1])


@cache
def _width(character: str, font_size: float) -> float:
    """Return how far a character moves the text on, in points."""

    def measure(text: str) -> float:
        return text_to_path.get_text_width_height_descent(text, FontProperties(size=font_size), False)[0]

    return measure(f"|{character}|") - measure("||")  # alone, it would lose the space on its sides
