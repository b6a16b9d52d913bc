"""One attempt at one leg: at each step, the actor's action for the goal of the highest composed value."""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial

import numpy as np
import shapely

from comp_ltl_ros.control.goals import Goals
from comp_ltl_ros.skills.course import Course, lay_course
from comp_ltl_ros.skills.detour import way_round
from comp_ltl_ros.skills.guard import BUFFER, Guard
from comp_ltl_ros.skills.observation import DOOR, RANGE, RESTING_SPEED, WALL
from comp_ltl_ros.skills.pilot import Options, Pilot
from comp_ltl_ros.skills.scaling import scaling_for
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.skills.terrain import terrain_of
from comp_ltl_ros.world.dynamics import Command, State, brake, clip
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Area, Floats, path_length

LOYALTY = 0.1  # metres by which another goal must be better than the one being driven to
PROGRESS = 0.02  # metres
PATIENCE = 3.0  # seconds without that much progress, on top of what turning round and a detour take
DITHERING = 0.35  # the share of the patience after which the actor's actions are nudged
NUDGES, NUDGE = 5, 0.35  # spells in one patience, and the share of each that is random
ON_THE_WAY = 0.1  # metres from it; farther off, it must be in sight
AT_THE_DOOR = 0.8  # metres from the goal
LOST = 1.5  # metres from the way
WARY = 1.0  # seconds at a top speed of 1
LOOK_EVERY = 0.14  # seconds between checks that the way is clear of unmapped obstacles
SLIP = 0.005  # metres of retreat from a door, on top of the position's error
CREEPING = 0.1  # of top speed
_SHARES = np.linspace(0, 1, 16)


class Verdict(Enum):
    UNDER_WAY = auto()
    DONE = auto()
    STRAYED = auto()  # out of sight of the way
    STALLED = auto()
    OFF_COURSE = auto()  # in a cell that the leg was not to enter, or slipping out of its target


class Driver:
    """What driving any leg needs, and a count of how often the guard stepped in."""

    def __init__(self, roadmap: Roadmap, skills: Skills, period: float, guarded: bool) -> None:
        self.skills, self.guarded, self._period = skills, guarded, period
        self.scaling = scaling_for(roadmap.robot)
        self.steps = self.guarded_steps = 0
        self.uncertainty = 0.0  # the standard deviation of the position
        self.random = np.random.default_rng(0)
        self.use(roadmap)

    def use(self, roadmap: Roadmap) -> None:
        self.roadmap, self.terrain = roadmap, terrain_of(roadmap)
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
        self._driver, self._goals, self._onward = driver, goals, onward
        courses = [lay_course(driver.terrain, route, onward(), driver.uncertainty) for route in goals.routes]
        self._pilot = Pilot(driver.terrain, driver.skills, driver.scaling, courses)
        self._chosen: int | None = None
        self._cell = courses[0].source
        self._nudges = driver.random.uniform((-1, -1), (0.2, 1), (NUDGES, 2))
        self._wary_until = -math.inf
        self._next_look = time + LOOK_EVERY / 10  # not before the first step has chosen a goal
        self._position: complex | None = None
        self._depth, self._deepest = math.inf, -math.inf  # past the door, so negative before it
        self._slipping = False
        self.distance_left = path_length(goals.routes[0])
        self._least_left, self._progress_time = math.inf, time

    @property
    def _course(self) -> Course:
        return self._pilot.courses[self._chosen or 0]

    @property
    def candidates(self) -> Floats:
        """The (k, 2) goals being weighed, with the one being driven to first."""
        points = [course.stations[:, course.goal] for course in self._pilot.courses]
        return np.roll(points, -(self._chosen or 0), axis=0)

    def review(self, time: float, state: State) -> Verdict:
        """Say how the leg stands. Call it before `command`."""
        course, terrain = self._course, self._driver.terrain
        if not shapely.contains_xy(terrain.cells.areas[self._cell], state.x, state.y):
            self._cell = terrain.cells.locate((state.x, state.y))
        here, before = complex(state.x, state.y), self._position
        self._position = here
        if course.following is None:
            if state.speed < RESTING_SPEED * self._driver.scaling.speed and self._gets_deep(here, here):
                return Verdict.DONE
        elif self._gets_deep(here if before is None else before, here):
            return Verdict.DONE
        if self._cell not in (course.source, course.target):
            passed = self._cell == course.following and self.distance_left < LOST
            return Verdict.DONE if passed else Verdict.OFF_COURSE
        if course.turns_back and self._slips_out(state):
            return Verdict.OFF_COURSE
        if time - self._progress_time > self._driver.patience:
            return Verdict.STALLED
        return Verdict.STRAYED if self._has_strayed(state) else Verdict.UNDER_WAY

    def command(self, time: float, state: State, returns: Floats) -> Command:
        """Return the command for the best goal, as far as the guard allows it."""
        driver = self._driver
        if len(returns):
            returns = returns[np.hypot(*(returns - state[:2]).T) < RANGE + 0.5 + driver.terrain.radius]
        obstacles = driver.terrain.unmapped(returns)
        if obstacles is not None and time >= self._next_look and self._cell == self._course.source:
            self._next_look = time + LOOK_EVERY
            self._bend_way(state, obstacles)
        options = self._pilot.options(state, self._cell, obstacles, self._berth(time))
        if self._chosen is None or (self._cell == self._course.source and len(self._pilot.courses) > 1):
            values = self._goals.values(options.reach)
            best = int(values.argmax())
            if self._chosen is None or values[best] > values[self._chosen] + LOYALTY:
                self._chosen = best
        self.distance_left = float(options.seen.distance_left[self._chosen])
        if self.distance_left < self._least_left - PROGRESS:
            self._least_left, self._progress_time = self.distance_left, time

        action = self._explored(time, options, self._chosen)
        wanted = self._pilot.command(options, self._chosen, state, action)
        driver.steps += 1
        allows = partial(driver.guard.allows, state, course=self._course, returns=returns)
        if not driver.guarded or allows(wanted, uncertainty=driver.uncertainty):
            return wanted
        driver.guarded_steps += 1
        if state.speed < CREEPING * driver.scaling.speed:
            self._wary_until = time + WARY / driver.scaling.speed
        for command in self._milder(wanted, options, self._chosen, state):
            if allows(command, uncertainty=driver.uncertainty):
                return command
        return brake(driver.roadmap.robot, state)

    def _stuck(self, time: float) -> float:
        """Return for what share of the patience the robot has been dithering, if it has."""
        return max((time - self._progress_time) / self._driver.patience - DITHERING, 0.0)

    def _berth(self, time: float) -> float:
        """Return how much nearer than they are the skill is to see the walls."""
        if time < self._wary_until:  # it keeps running into the guard's buffer
            return BUFFER + self._driver.uncertainty
        # One that dithers may be shy of a gap. The guard is there in case that was wise.
        return -BUFFER if self._stuck(time) else 0.0

    def _explored(self, time: float, options: Options, goal: int) -> np.ndarray:
        """Return the actor's action. Where it dithers, spells of a random action break the cycle."""
        if not (stuck := self._stuck(time)):
            return options.actions[goal]
        spell, share = divmod(NUDGES * stuck, 1)
        return self._nudges[int(spell) % NUDGES] if share < NUDGE else options.actions[goal]

    def _bend_way(self, state: State, obstacles: Area) -> None:
        """Lead the way round what obstructs it, and from then on keep to the goal chosen."""
        driver, station = self._driver, self._pilot.station(self._chosen or 0)
        route = way_round(driver.terrain, self._course, station, np.array(state[:2]), obstacles)
        if route is not None:
            course = lay_course(driver.terrain, route, self._onward(), driver.uncertainty)
            self._pilot, self._chosen = Pilot(driver.terrain, driver.skills, driver.scaling, [course]), 0

    def _milder(self, wanted: Command, options: Options, goal: int, state: State) -> Iterator[Command]:
        """Yield the actor's command with more and more braking in it."""
        scaling = self._driver.scaling
        creeping = state.speed < CREEPING * scaling.speed
        if scaling.robot.drive != "differential":
            x, y = brake(scaling.robot, state)
            for share in () if creeping else (0.3, 0.65):
                yield wanted[0] + share * (x - wanted[0]), wanted[1] + share * (y - wanted[1])
        elif not creeping:
            yield clip(wanted[0], state.speed), wanted[1]
            yield 0.0, wanted[1]
        elif abs(wanted[1]) > CREEPING * scaling.speed * scaling.scaled.max_turn_rate:
            yield 0.0, wanted[1]
        if creeping:  # braking changes nothing now, so the actor would ask for the same again for ever
            for action in self._pilot.other_actions(options, goal):
                yield self._pilot.command(options, goal, state, action)

    def _edges(self, x: float, y: float, reach: float, role: int) -> Segments:
        near = self._driver.terrain.near(x, y, reach)
        return Segments(*self._driver.terrain.edges[:, near[self._course.roles[near] == role]])

    def _gets_deep(self, start: complex, end: complex) -> bool:
        """Say whether a move gets far enough into the target, if only between two control steps."""
        course = self._course
        if self._cell != course.target and self.distance_left > AT_THE_DOOR:
            return False
        move = start + (end - start) * _SHARES
        move = move[
            shapely.contains_xy(self._driver.terrain.cells.areas[course.target], move.real, move.imag)
        ]
        if not len(move):
            return False
        door = self._edges(end.real, end.imag, abs(end - start) + course.depth, DOOR)
        gaps = np.hypot(*door.seen_from(move.real[:, None], move.imag[:, None]).nearest_points())
        return bool(gaps.min(axis=1, initial=math.inf).max() >= course.depth)

    def _slips_out(self, state: State) -> bool:
        """Say whether a visit is ending before it got deep enough to be sure of.

        Going in again could break the formula, and so could going on. Only the word can tell which is safe.
        """
        if self.distance_left > AT_THE_DOOR:
            return False
        door, error = self._edges(state.x, state.y, AT_THE_DOOR, DOOR), self._driver.uncertainty
        gap = float(np.hypot(*door.seen_from(state.x, state.y).nearest_points()).min(initial=math.inf))
        before, self._depth = self._depth, gap if self._cell == self._course.target else -gap
        if self._depth > max(before, -2 * error):
            self._deepest = max(self._deepest, self._depth)
        retreat = 0.0 if self._slipping else SLIP + error  # only getting as deep again ends a slip
        self._slipping = self._depth < min(self._deepest - retreat, BUFFER)
        return self._slipping

    def _has_strayed(self, state: State) -> bool:
        if self._cell != self._course.source:
            return False
        x, y = self._course.stations[:, self._pilot.station(self._chosen or 0)] - state[:2]
        off = math.hypot(x, y)
        if not ON_THE_WAY < off <= LOST:
            return off > LOST
        walls = self._edges(state.x, state.y, off, WALL)
        return bool(walls.seen_from(state.x, state.y).crossed_by(x, y).any())
