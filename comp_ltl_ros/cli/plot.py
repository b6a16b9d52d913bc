"""Pictures of an arena, plans and a driven route."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from shapely.plotting import patch_from_polygon

from comp_ltl_ros.cli.plot_text import LINE_SPACING, POINTS_PER_INCH, draw_labels, wrap_title
from comp_ltl_ros.files import write_whole
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.palette import region_colours
from comp_ltl_ros.world.shapes import Area, Floats, polygons

_SOLID, _FLOOR, INK = "#4b5058", "#ece9e2", "#1d2025"
DRIVEN, _CYCLE, _EARLIER = "#e0451f", "#0b7a55", "#2a5fd0"
_ACTION, _STOP = "#7a2fa8", "#b48ad0"
_MAX_LABELS = 80
_ARROW_POINTS = 22
_LEGEND_COLUMNS, _LEGEND_ROW_INCHES = 5, 0.3
_TITLE_SIZE = 11  # points
TEXT_AS_TYPED: Any = {"text.parse_math": False, "text.usetex": False}


def plot_run(
    file: str | Path,
    arena: Arena,
    plans: Sequence[Plan] = (),
    driven: Floats | None = None,
    title: str = "",
    start: Sequence[float] | None = None,
) -> None:
    """Write a picture in the format that the file's ending names. `driven` has rows of x and y."""
    with matplotlib.rc_context(TEXT_AS_TYPED):
        axes = arena_axes(arena, title)
        draw_plans(axes, plans)
        if driven is not None and len(driven):
            axes.plot(*np.transpose(driven)[:2], color=DRIVEN, linewidth=2, label="driven", zorder=4)
            axes.plot(*driven[-1][:2], "s", color=DRIVEN, markeredgecolor="white", label="end", zorder=6)
            start = driven[0][:2].tolist()
        if start := start or arena.start:
            axes.plot(
                *start[:2], "o", color=INK, markeredgecolor="white", markersize=8, label="start", zorder=6
            )
            _add_legend(axes)
        save(axes, file)


def arena_axes(arena: Arena, title: str = "") -> Axes:
    """Return the axes of a new figure, with the floor and the labelled regions drawn in metres."""
    left, bottom, right, top = arena.bounds
    shape = float(np.clip((top - bottom) / (right - left), 0.25, 1.5))
    width = 6.5 / np.sqrt(shape)
    # The title is centred on the axes, which the y axis pushes off the figure's centre.
    lines = wrap_title(title, (width - 0.4) * POINTS_PER_INCH, _TITLE_SIZE)
    title_height = len(lines) * LINE_SPACING * _TITLE_SIZE / POINTS_PER_INCH
    figure = Figure((width + 0.6, width * shape + 1 + title_height), layout="constrained")
    axes = figure.add_subplot(facecolor=_SOLID)
    rim = 0.015 * max(right - left, top - bottom)
    axes.set(xlim=(left - rim, right + rim), ylim=(bottom - rim, top + rim), aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_title("\n".join(lines), fontsize=_TITLE_SIZE)
    _fill(axes, arena.floor, facecolor=_FLOOR, linewidth=0)
    axes.grid(color=INK, alpha=0.1)

    shown = [
        (r, r.area.intersection(arena.floor), c)
        for r, c in zip(arena.regions, region_colours(arena), strict=True)
    ]
    shown.sort(key=lambda item: -item[1].area)
    for _, area, colour in shown:
        _fill(axes, area, facecolor=(*colour, 0.5), edgecolor=(0, 0, 0, 0.45), linewidth=0.7)
    if len(shown) <= _MAX_LABELS:
        labelled = [
            ("\n".join(filter(None, dict.fromkeys([region.name, *region.labels]))), area)
            for region, area, _ in shown
            if area.area > 0
        ]
        inches_per_metre = min(width / (right - left + 2 * rim), width * shape / (top - bottom + 2 * rim))
        # A narrow arena leaves the figure empty on its right, and labels may go there.
        room = (left - rim, bottom - rim, (left + right + width / inches_per_metre) / 2, top + rim)
        draw_labels(axes, labelled, room, inches_per_metre * POINTS_PER_INCH, INK)
    _draw_stops(axes, arena)
    return axes


def draw_plans(axes: Axes, plans: Sequence[Plan]) -> None:
    """Draw a mission's plans, in order of time. All but the last were given up, and share one colour."""
    lines = [(plan.legs, _EARLIER, "earlier plans") for plan in plans[:-1]]
    if plans:
        lines += [(plans[-1].prefix, INK, "planned"), (plans[-1].cycle, _CYCLE, "planned cycle")]
    for legs, colour, name in lines:
        if legs:
            label = None if name in axes.get_legend_handles_labels()[1] else name
            route = np.concatenate([leg.route for leg in legs])
            axes.plot(*route.T, "--", color=colour, linewidth=1.2, label=label, zorder=4.5)
            axes.plot(*np.array([leg.route[-1] for leg in legs]).T, ".", color=colour, zorder=4.5)
    _draw_actions(axes, [leg for plan in plans for leg in plan.legs])


def _draw_stops(axes: Axes, arena: Arena) -> None:
    """Mark each stop, with an arrow if the robot must face a way there."""
    stops = [region.stop for region in arena.regions if region.stop]
    if stops:
        xs, ys, _ = zip(*stops, strict=True)
        axes.plot(xs, ys, "o", color=_STOP, markerfacecolor="white", markersize=7, label="stop", zorder=4.6)
    for x, y, yaw in stops:
        if yaw is not None:
            tip = _ARROW_POINTS * math.cos(yaw), _ARROW_POINTS * math.sin(yaw)
            arrow = {"arrowstyle": "<|-", "color": _STOP, "shrinkA": 0, "mutation_scale": 8}
            axes.annotate("", (x, y), tip, textcoords="offset points", arrowprops=arrow, zorder=4.55)


def _draw_actions(axes: Axes, legs: Sequence[Leg]) -> None:
    """Name the actions where they are done, each with the numbers of its turns."""
    turns: dict[tuple[float, float], dict[str, list[str]]] = {}
    done = ((leg.route[-1], action) for leg in legs for action in leg.actions)
    for turn, ((x, y), action) in enumerate(done, 1):
        turns.setdefault((round(x, 1), round(y, 1)), {}).setdefault(action, []).append(str(turn))
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for point, actions in turns.items() if len(turns) <= _MAX_LABELS else ():
        lines = (
            f"{action} {textwrap.shorten(', '.join(own), 24, placeholder=' ...')}"
            for action, own in actions.items()
        )
        text = axes.annotate("\n".join(lines), point, (0, -8), textcoords="offset points", bbox=box, zorder=7)
        text.set(
            color=_ACTION, fontsize=8, horizontalalignment="center", verticalalignment="top", in_layout=False
        )


def _add_legend(axes: Axes) -> None:
    """Put the legend below the axes. The figure has room for one row, and grows for each further one."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    entries = len(axes.get_legend_handles_labels()[1])
    rows = math.ceil(entries / _LEGEND_COLUMNS)
    figure.set_figheight(figure.get_figheight() + (rows - 1) * _LEGEND_ROW_INCHES)
    figure.legend(loc="outside lower center", ncols=math.ceil(entries / rows), frameon=False)


def save(axes: Axes, file: str | Path) -> None:
    picture = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(picture, format=Path(file).suffix[1:].lower() or "png", dpi=110)
    write_whole(file, picture.getvalue())


def _fill(axes: Axes, area: Area, **style: Any) -> None:
    if pieces := polygons(area):
        axes.add_patch(patch_from_polygon(shapely.MultiPolygon(pieces), **style))
