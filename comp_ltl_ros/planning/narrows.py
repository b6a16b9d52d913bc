"""Leads a route round the gaps in which the robot's body would be over a region that it is to avoid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.room import Entered, widened
from comp_ltl_ros.world.shapes import Area, Floats
from comp_ltl_ros.world.taut import pull_taut
from comp_ltl_ros.world.ways import Ways

FARTHEST = 6.0  # metres from a route within which another way is sought
MOST_GAPS = 5  # that are closed, one after another, before the route is left as it is
SPARE = 0.02  # metres between the body and the region, with which a gap is wide enough


class Aims(NamedTuple):
    """The names whose being true can help a formula, and those whose being true can harm it."""

    wanted: Letter
    avoided: Letter


def round_narrows(roadmap: Roadmap, aims: Aims, entered: Entered, route: Floats) -> Floats:
    """Return a route with the same ends that keeps the body off such regions, or else the given one.

    The route lies in one place, and has all the room that there is.
    """
    cells, own = roadmap.cells, roadmap.cells.letters[entered[1]]
    wanted, avoided = aims
    body = roadmap.robot.radius + roadmap.pose_error + min(SPARE, roadmap.margin / 2)

    def narrowest(points: Floats) -> Area | None:
        line = shapely.linestrings(points)
        near = [
            other
            for other in cells.near(line, body).tolist()
            if other not in entered
            and ((cells.letters[other] - own) & avoided or (own - cells.letters[other]) & wanted)
        ]
        if not near or line.length <= 4 * body:
            return None
        middle = substring(line, 2 * body, line.length - 2 * body)  # the ends have no choice
        links = shapely.shortest_line(middle, [cells.areas[other] for other in near])
        shortest = links[shapely.length(links).argmin()]
        return shapely.get_point(shortest, 0) if shortest.length < body else None

    if (gap := narrowest(route)) is None:
        return route
    window = shapely.box(*route.min(axis=0) - FARTHEST, *route.max(axis=0) + FARTHEST)
    regions = tuple(region for region in roadmap.arena.regions if window.intersects(region.area))
    floor = roadmap.arena.floor.intersection(window)
    for _ in range(MOST_GAPS):
        floor = floor.difference(gap.buffer(SPARE, quad_segs=2))
        nearby = build_roadmap(
            replace(roadmap.arena, floor=floor, regions=regions), roadmap.robot, roadmap.margin
        )
        if (way := Ways(nearby, route[0]).slack_route_to(route[-1])) is None:
            break
        taut = np.array(pull_taut(nearby.fences, way.pinned(-1)).points)
        other_route = widened(roadmap.fences, roadmap.room, entered, taut)
        if (gap := narrowest(other_route)) is None:
            return other_route
    return route
