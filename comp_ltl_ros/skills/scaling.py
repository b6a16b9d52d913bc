"""One skill serves many robots: time is scaled to a top speed of 1, and the other limits are inputs."""

import math
from dataclasses import dataclass, replace

from comp_ltl_ros.world.dynamics import Command, State, clip, drag, shorten
from comp_ltl_ros.world.robot import Robot

# The limits that skills are trained for, at a top speed of 1.
ACCELERATIONS = (0.45, 8.0)
TURN_RATES = (0.8, 6.0)
TURN_ACCELERATIONS = (1.0, 25.0)


@dataclass(frozen=True)
class Scaling:
    """A robot, the speed that its skill takes for 1, and its limits in those units."""

    robot: Robot
    speed: float
    scaled: Robot

    def scaled_state(self, state: State) -> State:
        return State(*state[:3], *(rate / self.speed for rate in state[3:]))

    def real_command(self, command: Command, state: State) -> Command:
        """Return a scaled command in the robot's own units."""
        first, second = float(command[0]), float(command[1])
        turn_rate = clip(second, self.scaled.max_turn_rate) * self.speed
        if self.robot.drive == "differential":
            return min(first, 1.0) * self.speed, turn_rate
        limit = self.robot.max_acceleration
        newtons = limit / self.scaled.max_acceleration
        missing_drag = limit / self.speed - drag(self.robot)  # of a robot held under its top speed
        if self.robot.drive == "thrust":
            forward = state.vx * math.cos(state.yaw) + state.vy * math.sin(state.yaw)
            return clip(clip(first * newtons, limit) - missing_drag * forward, limit), turn_rate
        x, y = shorten(first * newtons, second * newtons, limit)
        return shorten(x - missing_drag * state.vx, y - missing_drag * state.vy, limit)


def scaling_for(robot: Robot) -> Scaling:
    """Fit a robot to the trained limits. One too sluggish for its top speed is driven more slowly."""
    speed = min(robot.max_speed, math.sqrt(robot.max_acceleration / ACCELERATIONS[0]))
    scaled = Robot(robot.drive, robot.radius, 1.0, mass_offset=robot.mass_offset)
    if robot.drive != "force":
        speed = min(
            speed,
            robot.max_turn_rate / TURN_RATES[0],
            math.sqrt(robot.max_turn_acceleration / TURN_ACCELERATIONS[0]),
        )
        scaled = replace(
            scaled,
            max_turn_rate=min(robot.max_turn_rate / speed, TURN_RATES[1]),
            max_turn_acceleration=min(robot.max_turn_acceleration / speed**2, TURN_ACCELERATIONS[1]),
        )
    acceleration = min(robot.max_acceleration / speed**2, ACCELERATIONS[1])
    return Scaling(robot, speed, replace(scaled, max_acceleration=acceleration))
