"""Drives a sequence of legs with any controller, behind the guard."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.control.attempt import Attempt, Verdict
from comp_ltl_ros.control.choice import choose
from comp_ltl_ros.control.controller import PERIOD, Controller
from comp_ltl_ros.control.edges import edge_gaps
from comp_ltl_ros.control.estimator import OUTLIER, PoseFilter
from comp_ltl_ros.control.goals import Goals, best_goals, goals_after_failure, is_met, planned_goal
from comp_ltl_ros.control.guard import NO_RETURNS, Guard, Hazards
from comp_ltl_ros.control.lag import Predictor
from comp_ltl_ros.control.legs import LegLike, LegQueue
from comp_ltl_ros.control.rest import Brakes
from comp_ltl_ros.control.terrain import terrain_of
from comp_ltl_ros.control.traffic import NO_MARKS
from comp_ltl_ros.errors import MissionError, NoPlanError
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.graded import BOOLEAN, TaskSet
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.scan import Scan, unmapped
from comp_ltl_ros.world.shapes import Floats, Point, path_length
from comp_ltl_ros.world.work import Stop
from comp_ltl_ros.world.zones import one_ways

MAX_RETRIES = 4  # new paths on one leg
MAX_STALLS = 2  # on one leg; after the first, a new path is tried


class Status(Enum):
    """The last three are reported only once the robot has stopped."""

    IDLE = "idle"
    DRIVING = "driving"
    ARRIVED = "arrived"
    BLOCKED = "blocked"
    FAILED = "failed"


class Feedback(NamedTuple):
    leg: int  # an index into the prefix followed by the cycle
    lap: int  # laps completed
    task: str
    distance_left: float  # to the end of this leg


class Follower:
    """A state machine without threads or clocks. Call `step` every `period` seconds."""

    def __init__(
        self,
        roadmap: Roadmap,
        controller: Controller,
        *,
        guarded: bool = True,
        period: float = PERIOD,
        tasks: TaskSet = BOOLEAN,
    ) -> None:
        self.roadmap, self.controller = roadmap, controller
        self.tasks = tasks  # the graded tasks that a leg with no route may name
        self.error: MissionError | None = None
        self.steps = self.guarded_steps = 0  # commands of the controller, and those that the guard refused
        self._terrain = terrain_of(roadmap)
        self._terrain.forget_window()
        self._guard = Guard(roadmap.robot, period, controller.limits) if guarded else None
        self.poses = PoseFilter(roadmap.pose_error, roadmap.arena.floor)
        self._period = period
        self._predictor, self._brakes = Predictor(roadmap.robot, period), Brakes(roadmap.robot)
        self._random, self._marks = np.random.default_rng(0), NO_MARKS
        self._rest_of_path = NO_RETURNS  # of the last leg, if that was done well before its end
        self._came_from: int | None = None  # the cell that the last leg has left
        self._crossing_floor = False  # on the way to a goal that is no neighbour
        self._ending: Status | None = None  # what to report once the robot has stopped
        self._attempt: Attempt | None = None
        self.start(())
        self.halt()

    @property
    def progress(self) -> Feedback:
        queue = self._queue
        if not queue.legs:
            return Feedback(0, 0, "", 0.0)
        leg = queue.legs[queue.index]
        if self._attempt:
            left = self._attempt.distance_left
        else:
            left = 0.0 if queue.finished or leg.route is None else path_length(leg.route)
        return Feedback(queue.index, queue.laps_done, leg.task, left)

    @property
    def candidates(self) -> Floats:
        """The (k, 2) goals of the present leg, with the one being driven to first."""
        return self._attempt.candidates if self._attempt else np.zeros((0, 2))

    def use(self, roadmap: Roadmap) -> None:
        """Halt, and drive on another roadmap for the same robot from now on."""
        self.halt()
        if one_ways(roadmap.arena) != one_ways(self.roadmap.arena):
            self._marks = NO_MARKS
        self.roadmap, self._terrain = roadmap, terrain_of(roadmap)

    def start(self, prefix: Sequence[LegLike], cycle: Sequence[LegLike] = (), laps: int = 1) -> None:
        """Drive the prefix, then the cycle `laps` times (0: for ever), then come to rest."""
        queue, arena = LegQueue(prefix, cycle, laps), self.roadmap.arena
        self._formulas = [
            (self.tasks if leg.route is None else BOOLEAN).parse(leg.task, arena) for leg in queue.legs
        ]
        self._queue, self.status, self.error = queue, Status.DRIVING, None
        self._rest_of_path, self._came_from = NO_RETURNS, None
        self._reset_leg()

    def halt(self) -> None:
        """Brake, and drop what was left to drive."""
        self.status, self._attempt = Status.IDLE, None

    def warm_up(self) -> None:
        """Load all that a first leg needs, so that no goal waits for it."""
        roadmap, anything = self.roadmap, Formula("true")
        if roadmap.places:
            point = roadmap.places[0].area.representative_point().coords[0]
            path = np.array([point] * 2)
            goals = best_goals(roadmap, anything, point) or planned_goal(roadmap, anything, path)
            attempt = Attempt(self._terrain, self.controller, goals, random=self._random)
            attempt.command(0.0, State(*point), Hazards(), self._guard)
            edge_gaps(np.zeros((4, 1)), np.zeros(1, complex))
        self.poses.warm_up()

    def step(
        self, time: float, sensed: State, scan: Scan | None = None, reported_error: float = 0.0
    ) -> Command:
        """Take in a pose and a scan of the same moment, and return the next command."""
        estimate = self.poses.update(time, sensed, reported_error)
        return self.act(time, sensed, self.poses.match(scan.returns(estimate)) if scan else None)

    def act(self, time: float, sensed: State, returns: Floats | None = None) -> Command:
        """Return the command for the pose last given to `poses`, or for a state reckoned from it.

        `returns` are the laser's (k, 2) points, placed by the estimate.
        """
        state = self._predictor.predict(self.poses.corrected(sensed))
        self._brakes.note(time, sensed)
        if self._terrain.traffic:
            point, velocity = complex(state.x, state.y), complex(state.vx, state.vy)
            self._marks = self._terrain.traffic.marks_at(point, self._marks, velocity * self._period)
        command = None
        if self.status is Status.DRIVING and self._ending is None:
            seen = NO_RETURNS if returns is None else returns
            hazards = Hazards(seen, self.poses.error, self._predictor.speed_error, self._marks)
            command = self._drive(time, state, hazards)
        if self.status is Status.DRIVING and self._ending and self._brakes.at_rest:
            self.status = self._ending
        command = command or self._brakes.command(state)
        self._predictor.record(command)
        return command

    def obstacles_among(self, returns: Floats) -> Floats:
        """Return those of the laser's (k, 2) points that neither the map nor the pose's error explains."""
        return unmapped(self.roadmap.arena.floor, returns, OUTLIER * self.poses.error)

    @property
    def _stop(self) -> Stop | None:
        leg = self._queue.legs[self._queue.index]
        return None if leg.route is None else leg.stop

    def _drive(self, time: float, state: State, hazards: Hazards) -> Command | None:
        """Return the guarded command, or None to brake."""
        # Bounded, since a cycle of tasks that are all met where the robot stands would spin.
        for _ in range(len(self._queue.legs) + 2):
            if self._attempt is None and self._ending is None:
                self._begin(time, (state.x, state.y))
            if self._ending:
                return None
            if self._attempt is None:
                continue
            verdict = self._attempt.review(time, state, self.poses.wavering)
            if verdict is Verdict.UNDER_WAY:
                command, refused = self._attempt.command(time, state, hazards, self._guard)
                self.steps, self.guarded_steps = self.steps + 1, self.guarded_steps + refused
                return command
            if verdict is Verdict.OFF_COURSE:
                # Brake, and report BLOCKED only if still off course at rest: the delay estimate may be wrong.
                self._ending = Status.BLOCKED if self._brakes.is_still else None
                return None
            if verdict is Verdict.DONE and self._stop is not None and not self._brakes.at_rest:
                return None
            self._end_attempt(verdict)
        return None

    def _begin(self, time: float, point: Point) -> None:
        """Start an attempt at the present leg, unless that is done already or cannot be driven."""
        task, path = self._formulas[self._queue.index], self._queue.legs[self._queue.index].route
        onward: Callable[[], Iterator[Floats]] = self._queue.onward
        try:
            if path is None:
                choice = choose(self.roadmap, self.tasks, task, point)
                goals, onward, self._crossing_floor = (
                    choice.goals,
                    choice.onward.__iter__,
                    bool(choice.onward),
                )
            else:
                goals = self._planned_goals(task, np.vstack([self._rest_of_path, path]), point)
        except NoPlanError as error:
            self.error, self._ending = error, Status.FAILED
            return
        if goals is not None:
            self._attempt = Attempt(
                self._terrain,
                self.controller,
                goals,
                random=self._random,
                onward=onward,
                time=time,
                uncertainty=self.poses.error,
                behind=self._came_from,
                stop=self._stop,
            )
        elif path is None:  # the task is best met by staying
            self._end_attempt(Verdict.DONE)
        else:
            self._ending = Status.BLOCKED

    def _planned_goals(self, task: Formula, path: Floats, point: Point) -> Goals | None:
        if not is_met(self.roadmap, task, path[-1]):
            raise NoPlanError(f"the route given for {task} ends in a place that does not satisfy it")
        # No goal is worth more than the planned one, so the others matter only once its path is lost.
        if self._retries:
            return goals_after_failure(self.roadmap, task, path, point, to_stop=self._stop is not None)
        return planned_goal(self.roadmap, task, path)

    def _end_attempt(self, verdict: Verdict) -> None:
        done = self._attempt if verdict is Verdict.DONE and self.roadmap.roomy else None
        self._attempt, self._rest_of_path = None, done.rest_of_path if done else NO_RETURNS
        self._came_from = done.source if done else self._came_from
        if verdict is not Verdict.DONE:
            self._retries += 1
            self._stalls += verdict is Verdict.STALLED
            if self._retries > MAX_RETRIES or self._stalls >= MAX_STALLS:
                self._ending = Status.BLOCKED
        elif not self._crossing_floor:
            self._queue.advance()
            self._reset_leg()

    def _reset_leg(self) -> None:
        self._attempt, self._crossing_floor = None, False
        self._retries = self._stalls = 0
        self._ending = Status.ARRIVED if self._queue.finished else None
