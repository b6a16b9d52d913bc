"""A picture of a composed skill: its value over the arena, and its policy as arrows."""

import math
from contextlib import suppress
from pathlib import Path

import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from shapely.plotting import patch_from_polygon
from tqdm import tqdm

from comp_ltl_ros.cli.plot import DRIVEN, INK, TEXT_AS_TYPED, arena_axes, save
from comp_ltl_ros.cli.report import PATIENCE
from comp_ltl_ros.control.attempt import Attempt
from comp_ltl_ros.control.choice import choose
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.control.goals import Goals
from comp_ltl_ros.control.guard import Hazards
from comp_ltl_ros.control.terrain import terrain_of
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.world.dynamics import State, step
from comp_ltl_ros.world.shapes import Floats, polygons

_SAMPLES = 1600
_ARROW_EVERY = 2  # samples, in both directions


def plot_value(file: str | Path, follower: Follower, task: Formula, driven: Floats) -> None:
    """Draw what the follower would do from rest at each point of a lattice, under a driven route."""
    arena, tasks = follower.roadmap.arena, follower.tasks
    left, bottom, right, top = arena.bounds
    spacing = math.sqrt((right - left) * (top - bottom) / _SAMPLES)
    xs, ys = (
        low + (high - low) * (np.arange(count) + 0.5) / count
        for low, high in ((left, right), (bottom, top))
        for count in [math.ceil((high - low) / spacing)]
    )
    values, arrows = sample_skill(follower, task, xs, ys)
    if task.names.isdisjoint(tasks.graded):
        values, meaning = values - tasks.bounds.high, "value: minus the metres to drive"
    else:
        values = values / tasks.metres_per_reward
        meaning = f"value: the reward, less 1 for every {tasks.metres_per_reward:g} m to drive"

    with matplotlib.rc_context(TEXT_AS_TYPED):
        axes = arena_axes(arena, str(task))
        if np.isfinite(values).any():
            image = axes.imshow(
                values, "viridis", origin="lower", extent=(left, right, bottom, top), alpha=0.75, zorder=2
            )
            axes.figure.colorbar(image, label=meaning, shrink=0.8, panchor=False)
            image.set_clip_path(_outline(axes, [arena.floor], linewidth=0))
            _outline(axes, [region.area for region in arena.regions], edgecolor=INK, zorder=3)
        for label in axes.texts:
            label.set_path_effects([withStroke(linewidth=2.5, foreground="white")])
        if len(arrows):
            length = 0.65 * _ARROW_EVERY * spacing
            axes.quiver(
                *arrows.T,
                color="white",
                pivot="middle",
                scale_units="xy",
                scale=1 / length,
                width=0.003,
                zorder=3,
            )
        axes.plot(
            *driven.T, "o-", color=DRIVEN, linewidth=2, markevery=[0], markeredgecolor="white", zorder=4
        )
        save(axes, file)


def sample_skill(follower: Follower, task: Formula, xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """Return the values in metres by row, NaN where there is no goal, and unit arrows (x, y, dx, dy)."""
    roadmap = follower.roadmap
    values, arrows = np.full((len(ys), len(xs)), np.nan), []
    samples = np.argwhere(shapely.contains_xy(roadmap.free, xs, ys[:, None]))
    for row, column in tqdm(samples, "sampling the value", unit=" points", delay=PATIENCE, leave=False):
        x, y = xs[column], ys[row]
        with suppress(NoPlanError):
            values[row, column], goals, _ = choose(roadmap, follower.tasks, task, (x, y))
            if goals is not None and row % _ARROW_EVERY == column % _ARROW_EVERY == 0:
                arrows.append((x, y, *_first_move(follower, goals, x, y)))
    return values, np.array(arrows).reshape(-1, 4)


def _first_move(follower: Follower, goals: Goals, x: float, y: float) -> tuple[float, float]:
    """Return the direction in which the actor sets off. A robot on wheels faces along its path."""
    ahead = shapely.LineString(goals.paths[0]).interpolate(follower.roadmap.robot.radius)
    state = State(x, y, math.atan2(ahead.y - y, ahead.x - x))
    attempt = Attempt(
        terrain_of(follower.roadmap), follower.controller, goals, random=np.random.default_rng(0)
    )
    command, _ = attempt.command(0.0, state, Hazards(), guard=None)
    moved = step(follower.roadmap.robot, state, command, PERIOD)
    return (moved.vx / moved.speed, moved.vy / moved.speed) if moved.speed else (0.0, 0.0)


def _outline(axes: Axes, areas: list[shapely.Geometry], **style: object) -> Patch:
    pieces = shapely.MultiPolygon([piece for area in areas for piece in polygons(area)])
    return axes.add_patch(patch_from_polygon(pieces, fill=False, **style))
