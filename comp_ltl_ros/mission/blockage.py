"""What a mission finds that the files do not say: obstacles, and a less certain pose."""

from dataclasses import replace

import numpy as np
import shapely

from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap

RETURN_RADIUS = 0.02  # metres of solid put around each laser return


def as_found(roadmap: Roadmap, returns: np.ndarray, pose_error: float) -> Roadmap:
    """Return the roadmap with the (k, 2) laser returns as obstacles, for a pose that may be that far off.

    Equal input gives equal places.
    """
    arena, robot = roadmap.arena, roadmap.robot
    if len(returns) == 0 and pose_error <= roadmap.pose_error:
        return roadmap
    if len(returns):
        # Gaps between neighbouring returns are closed, or each would stay an obstacle of its own.
        grown = shapely.multipoints(returns).buffer(robot.radius + RETURN_RADIUS, quad_segs=4)
        solid = grown.buffer(-robot.radius, quad_segs=4).simplify(RETURN_RADIUS / 4)
        arena = replace(arena, floor=arena.floor.difference(solid), obstacles=(*arena.obstacles, solid))
    robot = replace(robot, pose_error=max(pose_error, roadmap.pose_error))
    return build_roadmap(arena, robot, roadmap.margin, roomy=roadmap.roomy)
