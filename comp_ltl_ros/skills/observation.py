"""What a skill observes and what its actions mean.

Time is scaled so that the robot's top speed is 1. Every array has one entry for each robot or goal.
`observe_cpu` builds observations for training and driving alike. `observe_torch` is its twin for CUDA.
"""

import math
from types import ModuleType
from typing import NamedTuple, get_args

import numpy as np

from comp_ltl_ros.control.corridor import PREVIEW, SPACING
from comp_ltl_ros.control.tracker import LEAD
from comp_ltl_ros.world.dynamics import Command, Limits, Number
from comp_ltl_ros.world.robot import Drive

DRIVES: tuple[Drive, ...] = get_args(Drive)
FORCE, DIFFERENTIAL, THRUST = (DRIVES.index(drive) for drive in ("force", "differential", "thrust"))

# Samples ahead of the nearest one. Progress is measured to the first. It and the last stop at the goal.
LOOK_AHEAD = np.array([LEAD, 0, 4, 15, 25, 40, 60, PREVIEW, PREVIEW])
LOOK_SCALES = 1 / (SPACING * np.array([*LOOK_AHEAD[:-1], 20]) + 0.06)
LONGEST_VECTOR = 1.5  # so that a robot far off its path stays within what was learned

RAYS = 19
_SPREAD = np.linspace(-1, 1, RAYS + 2)[1:-1]
RAY_ANGLES = math.pi * _SPREAD * (0.55 + 0.5 * _SPREAD**2)  # closer together in front
RANGE = 1.3  # metres
EDGES = 32  # the nearest edges are all that a skill sees
FAR = 100.0  # metres; stands for an edge that is not there

VECTORS = 3 + len(LOOK_AHEAD)  # the velocity, the nearest wall, the portal and the path
SCALARS = 17
FEATURES = RAYS + 2 * VECTORS + SCALARS

# With left and right swapped, feature k becomes MIRRORED_SIGNS[k] times feature MIRRORED_ORDER[k].
MIRRORED_ORDER = [*reversed(range(RAYS)), *range(RAYS, FEATURES)]
_SIDED_SCALARS = (8, 11)  # the side on which the goal will be passed, and the turn rate
MIRRORED_SIGNS = (
    [1] * (RAYS + VECTORS) + [-1] * VECTORS + [1 - 2 * (k in _SIDED_SCALARS) for k in range(SCALARS)]
)

REACTION = 0.1  # how long a command may act before braking starts
DRAG_HELP = 0.6  # the share by which drag adds to the brakes, over a stop from top speed
STANDSTILL = -0.43 / 0.63  # the first part of the action at which a differential drive turns on the spot


class Situation(NamedTuple):
    """Robots on their corridors."""

    drive: int  # an index into DRIVES
    mass_offset: float
    limits: Number  # (3, n) acceleration, turn rate and turn acceleration
    state: Number  # (6, n) as in a State
    samples: Number  # (2, m) the paths of all corridors
    nearest: Number  # the sample nearest to the robot
    goal: Number  # the sample at which the leg ends
    entered: Number  # whether the robot is through the portal
    rests: Number  # whether it must come to rest there
    exact: Number  # whether it must hit the goal, since it rests or turns back there
    depth: Number  # past the portal at which the leg is done
    edges: Number  # (n or 1, 4, k) x, y, dx and dy
    roles: Number  # (n, k)


class Observation(NamedTuple):
    """The networks' input, and the measures that rewards and values need."""

    features: Number
    heading: Number  # of the frame in which features and actions are given
    distance_left: Number
    off_path: Number
    portal_gap: Number
    braking_clearance: Number  # along the braking path; negative by as much as it would overshoot a wall


def command_of(
    robot: Limits, first: Number, second: Number, heading: Number, yaw: Number, xp: ModuleType
) -> Command:
    """Return the command that an action stands for. The limits lie a little inside the action's range."""
    force, turn_rate = 1.1 * robot.max_acceleration, 1.1 * robot.max_turn_rate * second
    if robot.drive == "force":
        cos, sin = force * xp.cos(heading), force * xp.sin(heading)
        return first * cos - second * sin, first * sin + second * cos
    if robot.drive == "thrust":
        return force * first * xp.cos(heading - yaw), turn_rate
    # Backwards only at a crawl, since a robot's laser may not look there.
    return robot.max_speed * (0.43 + 0.63 * first), turn_rate
