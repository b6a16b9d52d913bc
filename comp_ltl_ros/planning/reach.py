"""What in the arena keeps the robot from a region, whatever the formula."""

import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.planning.halts import may_hold
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Area, Point, polygons
from comp_ltl_ros.world.ways import footholds_over_strips


def unreachable_regions(system: TransitionSystem, point: Point | None) -> list[tuple[str, str]]:
    """Return the title of each region that the robot cannot enter, with the cause.

    With no point to start from, the robot starts in the largest place.
    """
    roadmap = system.roadmap
    point = open_point(roadmap) if point is None else point
    starts = footholds_over_strips(roadmap, point)
    problem = system.problem(starts, frozenset())
    cost, _ = problem.spread(np.ones(len(problem.letters), bool))
    places = roadmap.graph.place
    reached = {*places[np.isfinite(cost[: len(places)])].tolist(), *(start.place for start in starts)}
    tree = shapely.STRtree([roadmap.places[place].area for place in reached])
    return [
        (region.title, _cause(roadmap, point, region.area))
        for region in roadmap.arena.regions
        if not len(tree.query(region.area, "intersects"))
    ]


def open_point(roadmap: Roadmap) -> Point:
    """Return a point in the largest place."""
    areas = [place.area for place in roadmap.places] or [roadmap.arena.floor]
    x, y = max(areas, key=shapely.area).point_on_surface().coords[0]
    return x, y


def why_out_of_reach(roadmap: Roadmap, point: Point, condition: Formula) -> str:
    """Say why no route leads from a point to where a Boolean formula can hold."""
    cells, arena = roadmap.cells, roadmap.arena
    changing = arena.propositions - arena.labels
    fitting = {letter for letter in set(cells.letters) if may_hold(condition, letter, changing)}
    areas = [area for area, letter in zip(cells.areas, cells.letters, strict=True) if letter in fitting]
    areas = areas or [r.area for r in arena.regions if may_hold(condition, r.propositions, changing)]
    return _cause(roadmap, point, shapely.union_all(areas)) if areas else "it holds nowhere in the arena"


def _cause(roadmap: Roadmap, point: Point, area: Area) -> str:
    arena, margin = roadmap.arena, roadmap.margin
    width = f"the robot ({2 * roadmap.robot.radius:g} m wide, with {margin:g} m of margin on each side)"

    needed_for = "the pose_error and room to steer" if roadmap.pose_error else "the margin"
    depth = f"{roadmap.border_margin:g} m ({needed_for})"

    def meets(other: Area) -> bool:
        return bool(shapely.intersection(area, other).area > 1e-9)

    def around_robot(whole: Area, reach: float) -> Area:
        return shapely.union_all(
            [p for p in polygons(whole) if p.distance(shapely.Point(point[:2])) <= reach]
        )

    if not meets(shapely.box(*arena.bounds)):
        return f"it lies outside the map, {arena.extent}"
    if not meets(arena.floor):
        return "it lies wholly within walls, obstacles or unknown space"
    if not meets(around_robot(arena.floor, 0)):
        return "it is walled off from the robot"
    if not meets(roadmap.free):
        return f"it is too close to walls or obstacles for {width}"
    if not meets(around_robot(roadmap.free, roadmap.robot.radius + margin)):
        return f"every way there has a gap too narrow for {width}"
    if not any(meets(place.area) for place in roadmap.places if place.area.intersects(area)):
        return (
            f"it has no spot that the robot can reach {depth} deep within its borders, "
            "and a thinner strip never counts as a visit"
        )
    return (
        f"every way there has strips thinner than {2 * margin:g} m (twice the margin) that no straight move "
        "crosses; make neighbouring regions touch, or lower the margin"
    )
