"""The built-in simulator: one round robot with a laser, among solid obstacles."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance, Sensors
from comp_ltl_ros.world.arena import Arena, Pose
from comp_ltl_ros.world.dynamics import Command, State, brake, step
from comp_ltl_ros.world.rays import Segments, edge_lines, outline_edges
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.scan import Scan
from comp_ltl_ros.world.shapes import Area

LASER_BEAMS = 180
LASER_RANGE = 4.0
GIVE = 0.0005  # metres; a robot that starts against a wall can turn and leave without a contact


class Simulator:
    """Moves a robot by `world.dynamics`. `unmapped` obstacles are solid and seen only by the laser."""

    def __init__(
        self,
        arena: Arena,
        robot: Robot,
        pose: Pose,
        *,
        disturbance: Disturbance = UNDISTURBED,
        unmapped: Sequence[Area] = (),
        seed: int = 0,
        battery: float = 1.0,
    ) -> None:
        self.time = 0.0
        self.state = State(*pose)  # the truth; assign to it to move the robot by hand
        self.touched = False  # whether the robot has ever run into something
        self.battery = battery  # the fraction that is left; only a robot with a range uses it up
        self.disturbance = disturbance
        self._random = np.random.default_rng(seed)
        linear, angular = (1 + disturbance.dynamics_error * self._random.choice([-1, 1], 2)).tolist()
        self._robot = replace(
            robot,
            max_acceleration=robot.max_acceleration * linear,
            max_turn_acceleration=robot.max_turn_acceleration * angular,
        )
        self.sensors = Sensors(disturbance, self._random)
        self._pending: deque[tuple[float, Command | None]] = deque()
        self._command: Command | None = None
        floor = arena.floor.difference(shapely.union_all(unmapped)) if unmapped else arena.floor
        self.floor, self._walls = floor, floor.boundary
        shapely.prepare(self._walls)
        self._sides = outline_edges(floor)
        self._index = shapely.STRtree(edge_lines(self._sides))

    @property
    def is_flat(self) -> bool:
        """Whether the battery has run out, so that the robot obeys no command."""
        return bool(self._robot.range) and self.battery <= 0

    def step(self, command: Command | None, dt: float) -> None:
        """Advance by `dt` seconds. Without a command the robot brakes."""
        self._pending.append((self.time + self.disturbance.delay, command))
        end = self.time + dt
        while self._pending and self._pending[0][0] < end - 1e-9:
            due, following = self._pending.popleft()
            self._advance_to(due)
            self._command = following
        self._advance_to(end)

    def sense(self) -> State:
        """Return the state as the robot's localisation reports it."""
        return self.sensors.sense(self.time, self.state)

    def scan(self) -> Scan:
        """Return a full sweep of the laser."""
        x, y = self.state.x, self.state.y
        near = self._index.query(
            shapely.box(x - LASER_RANGE, y - LASER_RANGE, x + LASER_RANGE, y + LASER_RANGE)
        )
        increment = math.tau / LASER_BEAMS
        ranges = np.full(LASER_BEAMS, math.inf)
        if len(near):
            angles = self.state.yaw - math.pi + increment * np.arange(LASER_BEAMS)
            sides = Segments(*self._sides[:, near]).seen_from(x, y)
            inverse = sides.inverse_ranges(np.cos(angles), np.sin(angles), np)
            np.divide(1, inverse, out=ranges, where=inverse > 1 / LASER_RANGE)
        return Scan(-math.pi, increment, ranges)

    def _advance_to(self, time: float) -> None:
        if time - self.time < 1e-9:
            return
        before = self.state
        command = brake(self._robot, before) if self._command is None or self.is_flat else self._command
        after = step(self._robot, before, command, time - self.time)
        if self._runs_into_wall(before, after):
            self.touched = True
            after = after._replace(x=before.x, y=before.y, vx=0.0, vy=0.0)
        if self._robot.range:
            self.battery = max(self.battery - math.dist(before[:2], after[:2]) / self._robot.range, 0.0)
        self.time, self.state = time, after

    def _runs_into_wall(self, before: State, after: State) -> bool:
        """A robot that was put down overlapping a wall may still move away from it."""
        point = shapely.points(after.x, after.y)
        if not shapely.dwithin(self._walls, point, self._robot.radius - GIVE):
            return False
        return bool(
            self._walls.distance(point) < self._walls.distance(shapely.points(before.x, before.y)) - 1e-9
        )
