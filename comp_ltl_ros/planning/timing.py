"""How long a plan's legs take to drive."""

from collections.abc import Sequence

import numpy as np

from comp_ltl_ros.planning.plan import Leg
from comp_ltl_ros.world.roadmap import Roadmap


def driving_seconds(roadmap: Roadmap, legs: Sequence[Leg]) -> list[float]:
    """Return the seconds of each leg, from rest before the first, without dwells and actions."""
    robot, zones = roadmap.robot, roadmap.zones
    speeding_up = robot.max_speed / robot.max_acceleration / 2  # lost in getting to top speed, or from it
    seconds, at_rest = [], True
    for leg in legs:
        rests = leg.rests or leg is legs[-1]
        cruising = float(np.sum(zones.along(leg.route).seconds))
        seconds.append(cruising + speeding_up * (at_rest + rests) if cruising else 0.0)
        at_rest = rests
    return seconds
