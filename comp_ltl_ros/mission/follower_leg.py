"""One attempt at one leg: at each step, the actor's action for the goal of the highest composed value."""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto

import numpy as np

from comp_ltl_ros.mission.follower_goals import Goals
from comp_ltl_ros.skills.course import Course, lay_course
from comp_ltl_ros.skills.guard import Guard
from comp_ltl_ros.skills.observation import DOOR, RANGE, RESTING_SPEED, WALL
from comp_ltl_ros.skills.pilot import Options, Pilot
from comp_ltl_ros.skills.scaling import scaling_for
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.skills.terrain import Terrain
from comp_ltl_ros.world.dynamics import Command, State, brake
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, path_length

LOYALTY = 0.1  # metres by which another goal must be better than the one being driven to
PROGRESS = 0.02  # metres
PATIENCE = 3.0  # seconds without that much progress, on top of what turning round and a detour take
ON_THE_WAY = 0.1  # metres from it; farther off, it must be in sight
LOST = 1.5  # metres from the way
CREEPING = 0.1  # of top speed


class Verdict(Enum):
    UNDER_WAY = auto()
    DONE = auto()
    STRAYED = auto()  # out of sight of the way
    STALLED = auto()
    OFF_COURSE = auto()  # in a cell that the leg was not to enter


class Driver:
    """What driving any leg needs, and a count of how often the guard stepped in."""

    def __init__(self, roadmap: Roadmap, skills: Skills, period: float, guarded: bool) -> None:
        self.skills, self.guarded, self._period = skills, guarded, period
        self.scaling = scaling_for(roadmap.robot)
        self.steps = self.guarded_steps = 0
        self.use(roadmap)

    def use(self, roadmap: Roadmap) -> None:
        self.roadmap, self.terrain = roadmap, Terrain(roadmap)
        self.guard = Guard(self.terrain, roadmap.robot, self._period)

    @property
    def patience(self) -> float:
        turning = 0 if self.scaling.robot.drive == "force" else math.pi / self.scaling.scaled.max_turn_rate
        return PATIENCE + (turning + 1) / self.scaling.speed


class LegRun:
    """Drives towards the best of some goals. `onward` gives the routes that follow them."""

    def __init__(
        self, driver: Driver, goals: Goals, onward: Callable[[], Iterator[Floats]], time: float
    ) -> None:
        self._driver, self._goals = driver, goals
        courses = [lay_course(driver.terrain, route, onward()) for route in goals.routes]
        self._pilot = Pilot(driver.terrain, driver.skills, driver.scaling, courses)
        self._chosen: int | None = None
        self._cell = courses[0].source
        self.distance_left = path_length(goals.routes[0])
        self._least_left, self._progress_time = math.inf, time

    @property
    def _course(self) -> Course:
        return self._pilot.courses[self._chosen or 0]

    def review(self, time: float, state: State) -> Verdict:
        """Say how the leg stands. Call it before `command`."""
        course, terrain = self._course, self._driver.terrain
        self._cell = terrain.cells.locate((state.x, state.y))
        if self._cell == course.target:
            slow = state.speed < RESTING_SPEED * self._driver.scaling.speed
            if self._depth(state) >= terrain.depth and (slow or course.following is not None):
                return Verdict.DONE
        elif self._cell != course.source:
            passed = self._cell == course.following and self.distance_left < LOST
            return Verdict.DONE if passed else Verdict.OFF_COURSE
        if time - self._progress_time > self._driver.patience:
            return Verdict.STALLED
        return Verdict.STRAYED if self._has_strayed(state) else Verdict.UNDER_WAY

    def command(self, time: float, state: State, returns: Floats, uncertainty: float) -> Command:
        """Return the command for the best goal, as far as the guard allows it."""
        driver = self._driver
        returns = returns[np.hypot(*(returns - state[:2]).T) < RANGE + 0.5 + driver.terrain.radius]
        options = self._pilot.options(state, self._cell, returns)
        if self._chosen is None or self._cell == self._course.source:
            values = self._goals.values(options.reach)
            best = int(values.argmax())
            if self._chosen is None or values[best] > values[self._chosen] + LOYALTY:
                self._chosen = best
        self.distance_left = float(options.seen.distance_left[self._chosen])
        if self.distance_left < self._least_left - PROGRESS:
            self._least_left, self._progress_time = self.distance_left, time

        wanted = self._pilot.command(options, self._chosen, state)
        driver.steps += 1
        if not driver.guarded or driver.guard.allows(state, wanted, self._course, returns, uncertainty):
            return wanted
        driver.guarded_steps += 1
        for command in self._milder(wanted, options, self._chosen, state):
            if driver.guard.allows(state, command, self._course, returns, uncertainty):
                return command
        return brake(driver.roadmap.robot, state)

    def _milder(self, wanted: Command, options: Options, goal: int, state: State) -> Iterator[Command]:
        """Yield the actor's command with more and more braking in it."""
        scaling = self._driver.scaling
        if state.speed < CREEPING * scaling.speed:
            # Braking changes nothing now, so the actor would ask for the same again for ever.
            for action in self._pilot.other_actions(options, goal):
                yield self._pilot.command(options, goal, state, action)
        elif scaling.robot.drive == "force":
            x, y = brake(scaling.robot, state)
            for share in (0.3, 0.65):
                yield wanted[0] + share * (x - wanted[0]), wanted[1] + share * (y - wanted[1])
        else:
            yield min(wanted[0], state.speed), wanted[1]
            yield 0.0, wanted[1]

    def _edges(self, state: State, reach: float, role: int) -> Segments:
        near = self._driver.terrain.near(state.x, state.y, reach)
        near = near[self._course.roles[near] == role]
        return Segments(*self._driver.terrain.edges[:, near]).seen_from(state.x, state.y)

    def _depth(self, state: State) -> float:
        door = self._edges(state, self._driver.terrain.depth, DOOR)
        return float(np.hypot(*door.nearest_points()).min(initial=math.inf))

    def _has_strayed(self, state: State) -> bool:
        if self._cell != self._course.source:
            return False
        x, y = self._pilot.nearest_station(self._chosen or 0) - state[:2]
        off = math.hypot(x, y)
        return off > LOST or (off > ON_THE_WAY and bool(self._edges(state, off, WALL).crossed_by(x, y).any()))
