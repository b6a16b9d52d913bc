"""One attempt at one leg: it picks the goal of the highest composed value, and steps the parts in order."""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

import numpy as np
import shapely

from comp_ltl_ros.control.arrival import Arrival, ArrivalChecker
from comp_ltl_ros.control.clearance import slowed, speed_allowed, speed_within_limits
from comp_ltl_ros.control.controller import Controller, Scene
from comp_ltl_ros.control.corridor import SPACING, Corridor, lay_corridor
from comp_ltl_ros.control.detour import path_round
from comp_ltl_ros.control.docking import DOCKING_DISTANCE, Docking
from comp_ltl_ros.control.estimator import EXACT
from comp_ltl_ros.control.goals import Goals
from comp_ltl_ros.control.guard import Guard, Hazards
from comp_ltl_ros.control.progress import ProgressChecker, has_lost_path
from comp_ltl_ros.control.pursuit import PurePursuit, Settings
from comp_ltl_ros.control.recovery import Recovery
from comp_ltl_ros.control.terrain import Terrain
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.shapes import Area, Floats, path_length
from comp_ltl_ros.world.work import Stop

GOAL_HYSTERESIS = 0.1  # metres by which another goal must be better than the one being driven to
DETOUR_PERIOD = 0.14  # seconds between checks that the path is clear of unmapped obstacles
LONG_REST = 0.3  # metres of a path that the next leg must take over
LEAD_IN = 0.5  # metres, on top of the braking distance, in which the robot prepares for what is ahead
LONG_VISIT = 0.6  # metres from a portal to its deep point; the skills have learned only shorter ones
CAREFUL = Settings(braking=0.55)
LASER_REACH = 1.8  # metres from the robot's body; farther returns are ignored


class Verdict(Enum):
    UNDER_WAY = auto()
    DONE = auto()
    OFF_COURSE = auto()
    STALLED = auto()
    LOST_PATH = auto()


class Attempt:
    """Drives towards the best of some goals. `onward` gives the paths of the legs that follow."""

    def __init__(
        self,
        terrain: Terrain,
        controller: Controller,
        goals: Goals,
        *,
        random: np.random.Generator,
        onward: Callable[[], Iterator[Floats]] = lambda: iter(()),
        time: float = 0.0,
        uncertainty: float = 0.0,
        behind: int | None = None,
        stop: Stop | None = None,
    ) -> None:
        self._behind, self._pursuit = behind, PurePursuit(controller.limits, CAREFUL)
        self._pursues = False  # pure pursuit is given the corridors only once it is needed
        self._docking = None if stop is None else Docking(controller.limits, stop)
        self.distance_left = path_length(goals.paths[0])
        self._terrain, self._controller, self._goals, self._onward = terrain, controller, goals, onward
        self._arrival = ArrivalChecker(controller.limits)
        self._progress = ProgressChecker(controller.limits, time)
        self._recovery = Recovery(controller.limits, self._progress, random)
        self._follow(goals.paths, uncertainty)
        self._cell = self._corridor.cells[0]
        self._next_detour = time + DETOUR_PERIOD / 10  # not before the first step has chosen a goal

    @property
    def candidates(self) -> Floats:
        """The (k, 2) goals being weighed, with the one being driven to first."""
        return np.roll(self._tracker.samples[:, self._tracker.goal].T, -self._chosen, axis=0)

    @property
    def source(self) -> int:
        """The cell from which the target is entered."""
        return self._corridor.cells[max(self._corridor.last_stage - 1, 0)]

    @property
    def rest_of_path(self) -> Floats:
        """The (k, 2) points of the path that still lie ahead, if those go on for some way."""
        first = self._tracker.sample(self._chosen)
        ahead = self._corridor.samples[:, first : self._corridor.goal].T
        in_target = shapely.contains_xy(self._corridor.areas[-1], *ahead.T)
        return ahead[in_target][::4] if self.distance_left > LONG_REST else ahead[:0]

    def review(self, time: float, state: State, uncertainty: float) -> Verdict:
        """Say how the leg stands. Call it before `command`."""
        corridor, cells = self._corridor, self._terrain.cells
        if not shapely.contains_xy(cells.areas[self._cell], state.x, state.y):
            self._cell = cells.locate((state.x, state.y))
        arrival = self._arrival.check(corridor, state, self._cell, self.distance_left, uncertainty)
        if self._docking and corridor.stage(self._cell, state.x, state.y) is not None:
            arrival = Arrival.DONE if self._docking.is_done(state) else Arrival.UNDER_WAY
        if arrival is not Arrival.UNDER_WAY:
            return Verdict.DONE if arrival is Arrival.DONE else Verdict.OFF_COURSE
        if self._progress.timed_out(time):
            return Verdict.STALLED
        if self._in_source(state) and has_lost_path(corridor, self._tracker.sample(self._chosen), state):
            return Verdict.LOST_PATH
        return Verdict.UNDER_WAY

    def command(
        self, time: float, state: State, hazards: Hazards, guard: Guard | None
    ) -> tuple[Command, bool]:
        """Return the command to send, and whether the guard refused the controller's best."""
        if self._docking:
            self._docking.keep_to(self._terrain.traffic, hazards.marks)
        hazards = hazards.within(LASER_REACH + self._terrain.radius, state)
        obstacles = self._terrain.unmapped(hazards.returns)
        if obstacles is not None and time >= self._next_detour and self._in_source(state):
            self._next_detour = time + DETOUR_PERIOD
            self._detour(state, obstacles, hazards.uncertainty)

        self._tracker.update(state)
        entered = [0 < c.last_stage == c.stage(self._cell, state.x, state.y) for c in self._tracker.corridors]
        extra_clearance = self._recovery.extra_clearance(time, hazards.uncertainty)
        self._controller.observe(scene := Scene(state, entered, obstacles, extra_clearance, hazards.marks))
        self._choose_goal(state)
        self.distance_left = self._tracker.distance_left(self._chosen, state)
        self._progress.update(time, self.distance_left)

        limits, speed = self._controller.limits, self._speed_allowed(state, hazards)
        commands = (slowed(limits, state, command, speed) for command in self._commands(time, scene))
        if guard is None:
            return next(commands), False
        # Only an exact pose shows where the body is, and a robot that is stuck needs all the room there is.
        if self._terrain.room.borders and hazards.uncertainty < EXACT and not self._recovery.is_stuck(time):
            hazards = hazards._replace(keeps_body_out=True)
        command, refused = guard.filter(state, commands, self._corridor, hazards)
        if refused:
            self._recovery.note_refusal(time, state)
        return command, refused

    @property
    def _corridor(self) -> Corridor:
        return self._tracker.corridors[self._chosen]

    def _commands(self, time: float, scene: Scene) -> Iterator[Command]:
        """Yield the controller's commands, and before them pure pursuit's where centimetres count."""
        nudge = self._recovery.nudge(time)
        if self._docking and self.distance_left < DOCKING_DISTANCE:
            yield self._docking.command(scene.state)
            return
        if nudge is None and self._must_keep_to_path(scene):
            if not self._pursues:
                self._pursuit.set_corridors(self._tracker)
            self._pursues = True
            self._pursuit.observe(scene)
            yield from self._pursuit.commands(self._chosen, None)
        yield from self._controller.commands(self._chosen, nudge)

    def _must_keep_to_path(self, scene: Scene) -> bool:
        """Say whether a stop is near, a deep visit has far to go, or a one-way region forbids a swerve."""
        limits, entered = self._controller.limits, scene.entered[self._chosen]
        reach = LEAD_IN + limits.max_speed**2 / (2 * limits.max_acceleration)
        if self._docking and (entered or self.distance_left < reach):
            return True
        if entered and self._corridor.depth > self._terrain.depth and self.distance_left > LONG_VISIT:
            return True
        return bool(self._terrain.traffic and self._terrain.traffic.across_one_way(self._ahead(reach)).any())

    def _speed_allowed(self, state: State, hazards: Hazards) -> float:
        limits, narrows, speed = self._controller.limits, self._corridor.narrows, math.inf
        if len(narrows):
            metres = SPACING * (narrows[:, 0] - self._tracker.sample(self._chosen))
            speed = speed_allowed(limits, metres, narrows[:, 1])
        if self._terrain.traffic:
            ahead = self._ahead(LEAD_IN + limits.max_speed**2 / limits.max_acceleration)
            posted = self._terrain.traffic.limits_at(np.append(complex(state.x, state.y), ahead))
            away = SPACING * np.arange(-1, len(ahead), dtype=np.float64)
            speed = min(speed, speed_within_limits(limits, state.speed, away, posted, hazards.speed_error))
        return speed

    def _ahead(self, metres: float) -> np.ndarray:
        """Return the samples of the next metres of the path, as complex numbers."""
        first = self._tracker.sample(self._chosen)
        return np.array([1, 1j]) @ self._corridor.samples[:, first : first + round(metres / SPACING)]

    def _in_source(self, state: State) -> bool:
        return self._corridor.stage(self._cell, state.x, state.y) == 0

    def _follow(self, paths: Sequence[Floats], uncertainty: float) -> None:
        corridors = [
            lay_corridor(self._terrain, path, self._onward(), uncertainty, self._behind) for path in paths
        ]
        self._tracker, self._chosen, self._has_chosen = PathTracker(corridors), 0, False
        self._controller.set_corridors(self._tracker)
        self._pursues = False

    def _choose_goal(self, state: State) -> None:
        """Go for the goal of the highest composed value, until the robot has crossed a portal."""
        if len(self._tracker.corridors) > 1 and (self._in_source(state) or not self._has_chosen):
            values = self._goals.values(self._controller.values())
            best = int(values.argmax())
            if not self._has_chosen or values[best] > values[self._chosen] + GOAL_HYSTERESIS:
                self._chosen, self._has_chosen = best, True

    def _detour(self, state: State, obstacles: Area, uncertainty: float) -> None:
        """Lead the path round what obstructs it, and from then on keep to the goal chosen."""
        path = path_round(self._corridor, self._tracker.sample(self._chosen), np.array(state[:2]), obstacles)
        if path is not None:
            self._follow([path], uncertainty)
