"""A controller that leaves the driving to a path follower elsewhere, such as Nav2's controller server."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

import numpy as np
import shapely

from comp_ltl_ros.control.controller import Scene, is_creeping
from comp_ltl_ros.control.corridor import SPACING, Corridor
from comp_ltl_ros.control.pursuit import PurePursuit
from comp_ltl_ros.control.terrain import SOLID
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.world.dynamics import Command, clip
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats

HORIZON = 6.0  # metres of path that the server is given at a time; it gets more when half are driven
FINAL_APPROACH = 0.3  # metres from the path's end; a little more than Nav2's stock goal tolerance
RECOVERY_DISTANCE = 0.2  # metres along the path
CAREFUL_SPEED = 0.25  # m/s, on the final approach and in a recovery
SHARP_TURN = 0.8  # radians; a server that looked past such a turn would cut it, and miss the portal
LOOK_AHEAD = 1.0  # metres of path in which a server may foresee a collision
TIGHT = 0.2  # metres from the body to a solid, which a coarse costmap and a cut corner can use up


class ServerState(Enum):
    """What has become of the latest path."""

    IDLE = auto()  # the server does not have it, or has dropped it
    FOLLOWING = auto()
    ARRIVED = auto()
    BLOCKED = auto()  # the server has given it up for fear of a collision


class PathServer(Protocol):
    """Follows one path at a time, and proposes commands for it."""

    @property
    def state(self) -> ServerState:
        """While this is `IDLE` or `BLOCKED`, the server is offered the path afresh at each step."""

    def follow(self, path: Floats) -> None:
        """Replace the path by these (k, 2) points, which are `SPACING` apart."""

    def command(self, *, obstructed: bool) -> Command | None:
        """Return its latest command, if that is fresh. `obstructed` is whether we see a reason to stop."""


class RemoteController:
    """Passes the server's commands on to the guard.

    A server stops within its goal tolerance, which may be outside the region, and it does not know the
    borders that the guard keeps. So pure pursuit drives the final approach, and leads a stuck robot back
    onto its path. It never does the second against a server that is silent or commands a stop.

    A server's costmap is coarser than the plan, so it may give up in a door or beside a wall. If only mapped
    solids are near, pure pursuit takes the robot a little further, and the server is asked again.
    """

    def __init__(self, robot: Robot, server: PathServer) -> None:
        self.limits, self._server = robot, server
        self._pursuit = PurePursuit(replace(robot, max_speed=min(robot.max_speed, CAREFUL_SPEED)))

    def set_corridors(self, tracker: PathTracker) -> None:
        self._tracker = tracker
        self._pursuit.set_corridors(tracker)
        self._ends = [_last_sample(corridor) for corridor in tracker.corridors]
        self._take_up(0)

    def _take_up(self, index: int) -> None:
        self._index, self._corridor = index, self._tracker.corridors[index]
        self._sent = 0  # the last sample of the server's path, or 0 if it has none
        self._recovers_until = self._overrules_until = 0  # samples

    def observe(self, scene: Scene) -> None:
        self._scene = scene
        self._pursuit.observe(scene)

    def values(self) -> Floats:
        return self._pursuit.values()

    def commands(self, index: int, nudge: Floats | None) -> Iterator[Command]:
        if index != self._index:
            self._take_up(index)
        nearest, careful = self._tracker.sample(index), self._pursuit.commands(index, nudge)
        recovered = nearest + round(RECOVERY_DISTANCE / SPACING)
        if (self._ends[index] - nearest) * SPACING <= FINAL_APPROACH or nearest < self._overrules_until:
            yield from careful
            return
        near_mapped, near_unmapped = self._solids_ahead(nearest)
        if self._sent and self._server.state is ServerState.BLOCKED and near_mapped and not near_unmapped:
            self._overrules_until, self._sent = recovered, 0
            yield from careful
            return
        self._send_path(nearest)
        if self._server.state is not ServerState.ARRIVED:
            command = self._server.command(obstructed=near_mapped or self._scene.obstacles is not None)
            if command is None or not any(command):
                yield 0.0, 0.0
                return
            if nudge is None and nearest >= self._recovers_until:
                yield self._within_limits(command)
                if not is_creeping(self.limits, self._scene.state):
                    return
            if nearest >= self._recovers_until:  # the robot is stuck, or the guard holds it
                self._recovers_until = recovered
        yield from careful

    def _samples(self, first: int, metres: float) -> Floats:
        last = min(first + round(metres / SPACING), self._ends[self._index])
        return self._corridor.samples[:, first : last + 1].T

    def _solids_ahead(self, nearest: int) -> tuple[bool, bool]:
        """Say whether the path ahead passes close to a mapped solid, and to one that only the laser sees."""
        terrain, obstacles = self._corridor.terrain, self._scene.obstacles
        ahead = shapely.linestrings(np.vstack([self._scene.state[:2], self._samples(nearest, LOOK_AHEAD)]))
        mapped = (terrain.between[terrain.beside(ahead, TIGHT)] == SOLID).any()
        return bool(mapped), obstacles is not None and bool(shapely.dwithin(obstacles, ahead, TIGHT))

    def _send_path(self, nearest: int) -> None:
        """A path always starts at the robot, since a server seeks the robot only near a new path's start."""
        runs_out = self._sent < min(nearest + round(HORIZON / 2 / SPACING), self._ends[self._index])
        if runs_out or self._server.state in (ServerState.IDLE, ServerState.BLOCKED):
            path = self._samples(nearest, HORIZON)
            self._sent = nearest + len(path) - 1
            self._server.follow(path)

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
