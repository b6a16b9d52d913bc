"""A controller that leaves the driving to a path follower elsewhere, such as Nav2's controller server."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from comp_ltl_ros.control.controller import Scene, is_creeping
from comp_ltl_ros.control.corridor import SPACING, Corridor
from comp_ltl_ros.control.pursuit import PurePursuit
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.world.dynamics import Command, clip
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats

HORIZON = 6.0  # metres of path that the server is given at a time; it gets more when half are driven
FINAL_APPROACH = 0.3  # metres from the path's end; a little more than Nav2's stock goal tolerance
RECOVERY_DISTANCE = 0.2  # metres along the path
CAREFUL_SPEED = 0.25  # m/s, on the final approach and in a recovery
SHARP_TURN = 0.8  # radians; a server that looked past such a turn would cut it, and miss the portal


class PathServer(Protocol):
    """Follows one path at a time, and proposes commands for it."""

    @property
    def arrived(self) -> bool:
        """Whether it takes the robot to be at the end of the latest path."""

    def follow(self, path: Floats) -> None:
        """Replace the path by these (k, 2) points, which are `SPACING` apart."""

    def command(self, *, obstructed: bool) -> Command | None:
        """Return its latest command, if that is fresh. `obstructed` is whether the laser explains a stop."""


class RemoteController:
    """Passes the server's commands on to the guard.

    A server stops within its goal tolerance, which may be outside the region, and it does not know the
    borders that the guard keeps. So pure pursuit drives the final approach, and leads a stuck robot back
    onto its path. It never does the second against a server that is silent or commands a stop.
    """

    def __init__(self, robot: Robot, server: PathServer) -> None:
        self.limits, self._server = robot, server
        self._pursuit = PurePursuit(replace(robot, max_speed=min(robot.max_speed, CAREFUL_SPEED)))

    def set_corridors(self, tracker: PathTracker) -> None:
        self._tracker = tracker
        self._pursuit.set_corridors(tracker)
        self._ends = [_last_sample(corridor) for corridor in tracker.corridors]
        self._sent: tuple[int, int] | None = None  # the corridor of the server's path, and its last sample
        self._recovers_until = 0  # a sample

    def observe(self, scene: Scene) -> None:
        self._scene = scene
        self._pursuit.observe(scene)

    def values(self) -> Floats:
        return self._pursuit.values()

    def commands(self, index: int, nudge: Floats | None) -> Iterator[Command]:
        nearest, careful = self._tracker.sample(index), self._pursuit.commands(index, nudge)
        if (self._ends[index] - nearest) * SPACING > FINAL_APPROACH:
            self._send_path(index, nearest)
            if not self._server.arrived:
                command = self._server.command(obstructed=self._scene.obstacles is not None)
                if command is None or not any(command):
                    yield 0.0, 0.0
                    return
                if nudge is None and nearest >= self._recovers_until:
                    yield self._within_limits(command)
                    if not is_creeping(self.limits, self._scene.state):
                        return
                if nearest >= self._recovers_until:  # the robot is stuck, or the guard holds it
                    self._recovers_until = nearest + round(RECOVERY_DISTANCE / SPACING)
        yield from careful

    def _send_path(self, index: int, nearest: int) -> None:
        horizon = round(HORIZON / SPACING)
        end = min(nearest + horizon, self._ends[index])
        if self._sent and self._sent[0] == index:
            if self._sent[1] >= min(nearest + horizon // 2, end):
                return
        else:
            self._recovers_until = 0
        self._sent = index, end
        self._server.follow(self._tracker.corridors[index].samples[:, nearest : end + 1].T)

    def _within_limits(self, command: Command) -> Command:
        """Slow a command down as a whole, so that the robot drives the arc that the server meant."""
        limits = self.limits.max_speed, self.limits.max_turn_rate, self.limits.max_sideways_speed
        excess = max(
            1.0, *(abs(value) / limit for value, limit in zip(command, limits, strict=False) if limit)
        )
        return tuple(clip(value / excess, limit) for value, limit in zip(command, limits, strict=False))


def _last_sample(corridor: Corridor) -> int:
    """Return where the server's path ends: at the goal, or beyond it while the next legs run straight on."""
    if corridor.exact:
        return corridor.goal
    steps = np.diff(np.array([1, 1j]) @ corridor.samples[:, corridor.goal - 1 :])
    straight = (np.abs(np.angle(steps * steps[0].conjugate())) < SHARP_TURN) & (np.abs(steps) > SPACING / 4)
    return corridor.goal + int(np.cumprod(straight[1:]).sum())
