"""Obstacles that the laser found and the arena file lacks."""

from dataclasses import replace

import numpy as np
import shapely

from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap

RETURN_RADIUS = 0.02  # metres of solid put around each laser return
MAPPED_WITHIN = 0.05  # a return this near to a known solid is that solid


def unmapped(roadmap: Roadmap, returns: np.ndarray) -> np.ndarray:
    """Return those of the (k, 2) laser returns that no known solid explains."""
    floor = roadmap.arena.floor
    on_floor = returns[shapely.contains_xy(floor, *returns.T)]
    return on_floor[~shapely.dwithin(floor.boundary, shapely.points(on_floor), MAPPED_WITHIN)]


def with_blockage(roadmap: Roadmap, returns: np.ndarray) -> Roadmap:
    """Return the roadmap with the (k, 2) laser returns as obstacles. Equal input gives equal places."""
    if len(returns) == 0:
        return roadmap
    # Gaps between neighbouring returns are closed, or each would stay an obstacle of its own.
    reach = roadmap.robot.radius
    grown = shapely.multipoints(returns).buffer(reach + RETURN_RADIUS, quad_segs=4)
    solid = grown.buffer(-reach, quad_segs=4).simplify(RETURN_RADIUS / 4)
    arena = roadmap.arena
    blocked = replace(arena, floor=arena.floor.difference(solid), obstacles=(*arena.obstacles, solid))
    return build_roadmap(blocked, roadmap.robot, roadmap.margin)
