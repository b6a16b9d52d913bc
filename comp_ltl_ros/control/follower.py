"""Drives a sequence of tasks on the composed skills, behind the guard."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import count, takewhile
from typing import NamedTuple, Protocol

import numpy as np

from comp_ltl_ros.control.attempt import Driver, LegRun, Verdict
from comp_ltl_ros.control.choice import choose
from comp_ltl_ros.control.estimator import PoseFilter, Predictor
from comp_ltl_ros.control.goals import best_goals, is_met, planned_goal
from comp_ltl_ros.errors import MissionError, NoPlanError
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.graded import BOOLEAN, TaskSet
from comp_ltl_ros.skills.observe_cpu import edge_gaps
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, STOPPED_TIME, Command, State, brake
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, path_length

PERIOD = 0.05  # seconds between control steps
MAX_NEW_WAYS = 4  # on one leg
MAX_STALLS = 2  # on one leg; after the first, a new way is tried

_NO_RETURNS = np.zeros((0, 2))


class Assignment(Protocol):
    """A task expression, and perhaps the way that a plan prefers."""

    @property
    def task(self) -> str: ...
    @property
    def route(self) -> Floats | None: ...


@dataclass(frozen=True, eq=False)
class TaskLeg:
    """An assignment that comes from no plan."""

    task: str
    route: Floats | None = None


class Status(Enum):
    """The last three are reported only once the robot has stopped."""

    IDLE = "idle"
    DRIVING = "driving"
    ARRIVED = "arrived"
    BLOCKED = "blocked"
    FAILED = "failed"


class Progress(NamedTuple):
    leg: int  # an index into the prefix followed by the cycle
    lap: int  # laps completed
    task: str
    distance_left: float  # to the end of the prefix and the present lap, as far as routes are known


class Follower:
    """A state machine without threads or clocks. Call `step` every `period` seconds."""

    def __init__(
        self,
        roadmap: Roadmap,
        skills: Skills,
        *,
        guarded: bool = True,
        period: float = PERIOD,
        tasks: TaskSet = BOOLEAN,
    ) -> None:
        self.tasks = tasks  # that legs with no route may name
        self.status = Status.IDLE
        self.error: MissionError | None = None
        self.driver = Driver(roadmap, skills, period, guarded)
        self._filter = PoseFilter()
        self._predictor = Predictor(roadmap.robot, period)
        self._resting_since = math.inf
        self._run: LegRun | None = None
        self._ending: Status | None = None  # what to report once the robot has stopped
        self._crossing_floor = False  # on the way to a goal that is no neighbour
        self.start(())
        self.halt()

    @property
    def roadmap(self) -> Roadmap:
        return self.driver.roadmap

    @property
    def steps(self) -> int:
        return self.driver.steps

    @property
    def guarded_steps(self) -> int:
        return self.driver.guarded_steps

    def use(self, roadmap: Roadmap) -> None:
        """Halt, and drive on another roadmap for the same robot from now on."""
        self.halt()
        if roadmap is not self.driver.roadmap:
            self.driver.use(roadmap)

    def start(self, prefix: Sequence[Assignment], cycle: Sequence[Assignment] = (), laps: int = 1) -> None:
        """Drive the prefix, then the cycle `laps` times (0: for ever), then come to rest."""
        legs = [*prefix, *cycle]
        arena = self.driver.roadmap.arena
        self._tasks = [(self.tasks if leg.route is None else BOOLEAN).parse(leg.task, arena) for leg in legs]
        self._legs, self._prefix, self._cycle = legs, len(prefix), len(cycle)
        self._total = len(prefix) + ((laps or math.inf) * len(cycle) if cycle else 0)
        self._lengths = np.array([0.0 if leg.route is None else path_length(leg.route) for leg in legs])
        self._driven = -1
        self._next_leg()
        self.status, self.error = Status.DRIVING, None

    def warm_up(self) -> None:
        """Load all that a first leg needs, so that no goal waits for it."""
        roadmap, anything = self.driver.roadmap, Formula("true")
        if roadmap.places:
            point = roadmap.places[0].area.representative_point().coords[0]
            goals = best_goals(roadmap, anything, point) or planned_goal(
                roadmap, anything, np.array([point] * 2)
            )
            LegRun(self.driver, goals, lambda: iter(()), 0.0).command(0.0, State(*point), _NO_RETURNS)
            edge_gaps(np.zeros((4, 1)), np.zeros(1, complex))

    def halt(self) -> None:
        """Brake, and drop what was left to drive."""
        self.status, self._run = Status.IDLE, None

    @property
    def progress(self) -> Progress:
        if not self._legs:
            return Progress(0, 0, "", 0.0)
        index = self._index(int(min(self._driven, self._total - 1)))
        lap = max(self._driven - self._prefix, 0) // self._cycle if self._cycle else 0
        left = self._run.distance_left if self._run else self._lengths[index] * (self._driven < self._total)
        return Progress(index, lap, self._legs[index].task, float(left + self._lengths[index + 1 :].sum()))

    @property
    def candidates(self) -> Floats:
        """The (k, 2) goals of the present leg, with the one being driven to first."""
        return self._run.candidates if self._run else np.zeros((0, 2))

    def step(self, time: float, sensed: State, returns: Floats | None = None) -> Command:
        """Return the next command. `returns` are the laser's (k, 2) points, placed by the sensed pose."""
        self.sense(time, sensed)
        return self.act(time, sensed, returns)

    def sense(self, time: float, sensed: State) -> None:
        """Take in a pose. Given all of them and no others, the follower's estimate is the labeler's."""
        self._filter.update(time, sensed)

    def act(self, time: float, sensed: State, returns: Floats | None = None) -> Command:
        """Like `step`, for the pose last given to `sense` or a state reckoned from it."""
        estimate = self._filter.corrected(sensed)
        self.driver.uncertainty = self._filter.error
        state = self._predictor.predict(estimate)
        self._resting_since = min(self._resting_since, time) if sensed.speed < STOPPED_SPEED else math.inf
        command = None
        if self.status is Status.DRIVING and self._ending is None:
            seen = _NO_RETURNS if returns is None else returns + np.subtract(estimate[:2], sensed[:2])
            command = self._drive(time, state, seen)
        if self.status is Status.DRIVING and self._ending and time - self._resting_since >= STOPPED_TIME:
            self.status = self._ending
        command = command or brake(self.driver.roadmap.robot, state)
        self._predictor.record(command)
        return command

    def _drive(self, time: float, state: State, returns: Floats) -> Command | None:
        """Return the skill's command, or None to brake."""
        # Bounded, since a cycle of tasks that are all met where the robot stands would spin.
        for _ in range(len(self._legs) + 2):
            self._run = self._run or self._begin(time, state)
            if self._ending:
                return None
            if self._run is None:
                continue
            verdict = self._run.review(time, state)
            if verdict is Verdict.UNDER_WAY:
                return self._run.command(time, state, returns)
            if verdict is Verdict.OFF_COURSE:  # for good, unless a misjudged lag made it seem so
                self._ending = Status.BLOCKED if self._resting_since <= time else None
                return None
            self._run = None
            if verdict is not Verdict.DONE:
                self._new_ways += 1
                self._stalls += verdict is Verdict.STALLED
                self._ending = (
                    Status.BLOCKED if self._new_ways > MAX_NEW_WAYS or self._stalls >= MAX_STALLS else None
                )
            elif self._crossing_floor:
                self._crossing_floor = False
            else:
                self._next_leg()
        return None

    def _next_leg(self) -> None:
        self._driven += 1
        self._run = None
        self._new_ways = self._stalls = 0
        self._crossing_floor = False
        self._ending = Status.ARRIVED if self._driven >= self._total else None

    def _begin(self, time: float, state: State) -> LegRun | None:
        """Find the goals of the present leg. There are none if it is done, or cannot be."""
        if self._ending:
            return None
        roadmap, index, point = self.driver.roadmap, self._index(self._driven), (state.x, state.y)
        task, route = self._tasks[index], self._legs[index].route
        self._crossing_floor = False
        if route is not None:
            return self._begin_planned(time, state, task, route)
        try:
            choice = choose(roadmap, self.tasks, task, point)
        except NoPlanError as error:
            self._fail(error)
            return None
        if choice.goals is None:
            self._next_leg()
            return None
        self._crossing_floor = bool(choice.onward)
        return LegRun(self.driver, choice.goals, lambda: iter(choice.onward), time)

    def _begin_planned(self, time: float, state: State, task: Formula, route: Floats) -> LegRun | None:
        roadmap, point = self.driver.roadmap, (state.x, state.y)
        if not is_met(roadmap, task, route[-1]):
            self._fail(NoPlanError(f"the route given for {task} ends in a place that does not satisfy it"))
            return None
        # No goal is worth more than the planned one, so the others matter only once its way is lost.
        if not self._new_ways or roadmap.cells.locate(point) == roadmap.cells.locate(route[-1]):
            return LegRun(self.driver, planned_goal(roadmap, task, route), self._onward, time)
        goals = best_goals(roadmap, task, point, route[-1])
        if goals is None:
            self._ending = Status.BLOCKED
            return None
        return LegRun(self.driver, goals, self._onward, time)

    def _onward(self) -> Iterator[Floats]:
        """Yield the routes after the present leg's, as far as they are known."""
        for driven in takewhile(lambda driven: driven < self._total, count(self._driven + 1)):
            if (route := self._legs[self._index(driven)].route) is None:
                return
            yield route

    def _fail(self, error: MissionError) -> None:
        self.error, self._ending = error, Status.FAILED

    def _index(self, driven: int) -> int:
        return driven if driven < self._prefix else self._prefix + (driven - self._prefix) % self._cycle
