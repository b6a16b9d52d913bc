"""Missions in the built-in simulator, on the same labeler, runner and follower that the nodes use."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.control.follower import PERIOD, Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission import state as inputs
from comp_ltl_ros.mission.definition import PATIENCE, Mission
from comp_ltl_ros.mission.executor import Report, Stalled
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.progress import begin
from comp_ltl_ros.mission.runner import Runner, at_once
from comp_ltl_ros.mission.state import MissionState, Phase
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.dynamics import STOPPED_SPEED
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats

SETTLING_STEPS = 60  # a robot stands and is localised for a while before it gets a mission


class EventChange(NamedTuple):
    time: float
    name: str
    value: bool


class Pause(NamedTuple):
    time: float
    seconds: float


class FollowerExecutor:
    """The executor of a mission whose follower is in the same process."""

    def __init__(self, follower: Follower) -> None:
        self.returns: Floats = np.zeros((0, 2))  # what the laser sees now
        self._follower = follower

    def start(self, drive: Drive, roadmap: Roadmap, obstacles: Floats) -> None:
        self._follower.use(roadmap)
        self._follower.start(drive.prefix, drive.cycle, drive.laps)

    def permit(self) -> None:
        """The follower is stepped by the same loop as the mission, so it cannot outlive it."""

    def halt(self) -> None:
        self._follower.halt()

    def reports(self) -> list[Report]:
        status, error = self._follower.status, self._follower.error
        if status in (Status.IDLE, Status.DRIVING):
            return []
        self._follower.halt()
        if error:
            return [inputs.Fail(error)]
        return [inputs.Arrived() if status is Status.ARRIVED else Stalled(self.returns)]


def run_mission(
    planner: Planner,
    monitor: Monitor,
    follower: Follower,
    simulator: Simulator,
    *,
    laps: int = 2,
    timetable: Iterable[EventChange | Pause] = (),
    patience: float = PATIENCE,
    laser: bool = False,
    planning: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> tuple[Runner, Trace]:
    """Drive until the mission has ended and the robot is at rest. The runner has the verdict.

    Each plan is made within the context that `planning` returns, so that a caller can time it.
    """

    def timed(work: Callable[[], Callable[[], None]]) -> None:
        with planning():
            at_once(work)

    roadmap, executor = planner.roadmap, FollowerExecutor(follower)
    mission = Mission(roadmap, monitor, laps, patience)
    labeler = Labeler(roadmap.cells, roadmap.arena.events, max_speed=roadmap.robot.max_speed)
    agenda = deque(sorted(timetable, key=lambda entry: entry.time))
    poses, trace = follower.poses, Trace(roadmap.arena.events)
    runner, paused_until = None, -np.inf
    reported_error = 3 * simulator.sensors.reported_deviation
    for before in range(-SETTLING_STEPS, 0):
        scan = simulator.scan() if laser and before > -SETTLING_STEPS / 3 else None
        follower.step(simulator.time + before * PERIOD, simulator.sense(), scan, reported_error)
    while True:
        time, sensed = simulator.time, simulator.sense()
        estimate = poses.update(time, sensed, reported_error)
        returns = poses.match(simulator.scan().returns(estimate)) if laser else None
        readings = labeler.move(poses.estimate[:2], time, exact=poses.exact)
        while agenda and agenda[0].time <= time + 1e-9:
            if isinstance(entry := agenda.popleft(), Pause):
                paused_until = max(paused_until, entry.time + entry.seconds)
            else:
                readings += labeler.set_event(entry.name, entry.value, time)
        if runner is None:
            state = MissionState(begin(mission, readings[-1].letter, labeler.point), labeler.point, time)
            runner, readings = Runner(mission, state, planner, executor, background=timed), []
        trace.record(time, simulator.state, labeler.letter or frozenset(), sensed)
        if returns is not None and follower.status is Status.BLOCKED:
            executor.returns = follower.obstacles_among(returns)

        for reading in readings:
            runner.handle(reading)
        runner.handle(inputs.Tick(labeler.point, time, reported_error))
        if (time < paused_until) != (runner.state.phase is Phase.PAUSED):
            runner.handle(inputs.Pause() if time < paused_until else inputs.Resume())
        if simulator.touched:
            runner.handle(inputs.Fail(_contact(simulator)))
        runner.proceed()
        if runner.state.phase is Phase.ENDED and simulator.state.speed < STOPPED_SPEED / 2:
            return runner, trace
        simulator.step(follower.act(time, sensed, returns), PERIOD)


def run_task(task: str, follower: Follower, simulator: Simulator) -> tuple[MissionError | None, Trace]:
    """Drive one composed skill, with no planner. Return what went wrong, if anything."""
    trace = Trace(follower.roadmap.arena.events)
    follower.start([TaskLeg(task)])
    trace.record(simulator.time, simulator.state)
    while follower.status is Status.DRIVING:
        simulator.step(follower.step(simulator.time, simulator.sense()), PERIOD)
        trace.record(simulator.time, simulator.state)
    if simulator.touched:
        return _contact(simulator), trace
    if follower.status is Status.BLOCKED:
        return MissionError("the robot makes no progress", Code.STALLED), trace
    return follower.error, trace


def _contact(simulator: Simulator) -> MissionError:
    return MissionError(
        "the robot touched an obstacle near ({:.2f}, {:.2f})".format(*simulator.state), Code.CONTACT
    )
