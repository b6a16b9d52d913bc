"""Missions in the built-in simulator, on the same labeler, runner and follower that the nodes use."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission import state as inputs
from comp_ltl_ros.mission.carrying import moved_to
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.executor import Report, Stalled
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.request import first_state
from comp_ltl_ros.mission.runner import Runner, at_once
from comp_ltl_ros.mission.state import Outcome, Phase
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.actions import Perform, TimedActions
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.arena import with_closing
from comp_ltl_ros.world.dynamics import STOPPED_SPEED
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.shapes import Area, Floats

SETTLING_STEPS = 60  # a robot stands and is localised for a while before it gets a mission


class EventChange(NamedTuple):
    time: float
    name: str
    value: bool


class Pause(NamedTuple):
    time: float
    seconds: float


class Closing(NamedTuple):
    time: float
    name: str
    area: Area | None = None  # if the region is a new one


Entry = EventChange | Pause | Closing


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
    mission: Mission | Monitor,
    follower: Follower,
    simulator: Simulator,
    *,
    laps: int = 2,
    timetable: Iterable[Entry] = (),
    laser: bool = False,
    perform: Perform | None = None,
    planning: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> tuple[Runner, Trace]:
    """Drive until the mission has ended and the robot is at rest. The runner has the verdict.

    A bare monitor is made a mission with that many `laps`. Each plan is made within the context that
    `planning` returns, so that a caller can time it.
    """

    def timed(work: Callable[[], Callable[[], None]]) -> None:
        with planning():
            at_once(work)

    roadmap, executor = planner.roadmap, FollowerExecutor(follower)
    mission = mission if isinstance(mission, Mission) else Mission(roadmap, mission, laps)
    labeler, server = _labeler(roadmap), TimedActions(roadmap.arena, simulator, perform)
    agenda = deque(sorted(timetable, key=lambda entry: entry.time))
    _check_timetable(roadmap, agenda)
    poses, trace = follower.poses, Trace.of(roadmap.arena, roadmap.robot)
    runner, paused_until, is_still = None, -np.inf, True
    reported_error = 3 * simulator.sensors.reported_deviation
    for before in range(-SETTLING_STEPS, 0):
        scan = simulator.scan() if laser and before > -SETTLING_STEPS / 3 else None
        follower.step(simulator.time + before * PERIOD, simulator.sense(), scan, reported_error)
    while True:
        time, sensed, closings = simulator.time, simulator.sense(), []
        estimate = poses.update(time, sensed, reported_error)
        returns = poses.match(simulator.scan().returns(estimate)) if laser else None
        readings = labeler.move(poses.estimate[:2], time, exact=poses.exact)
        while agenda and agenda[0].time <= time + 1e-9:
            match entry := agenda.popleft():
                case Pause():
                    paused_until = max(paused_until, entry.time + entry.seconds)
                case Closing():
                    closings.append(entry)
                case EventChange():
                    readings += labeler.set_event(entry.name, entry.value, time)
        if runner is None:
            state = first_state(mission, readings[-1].letter, labeler.point, time, battery=simulator.battery)
            runner = Runner(mission, state, planner, executor, background=timed, perform=server.ask)
            readings = []
        if returns is not None and follower.status is Status.BLOCKED:
            executor.returns = follower.obstacles_among(returns)

        for reading in readings:
            runner.handle(reading)
        runner.handle(inputs.Tick(labeler.point, time, reported_error, poses.estimate.yaw))
        for closing in closings if runner.state.phase is not Phase.ENDED else ():
            planner, labeler = _close(runner, planner, labeler, closing)
        done = _report_work(runner, server, simulator)
        counts, letter = runner.state.progress.counts, labeler.letter or frozenset()
        trace.record(
            time, simulator.state, letter, sensed, counts=counts, done=done, battery=simulator.battery
        )
        if (time < paused_until) != (runner.state.phase is Phase.PAUSED):
            runner.handle(inputs.Pause() if time < paused_until else inputs.Resume())
        if simulator.touched:
            runner.handle(inputs.Fail(_contact(simulator)))
        runner.proceed()
        was_still, is_still = is_still, simulator.state.speed < STOPPED_SPEED / 2
        if runner.state.phase is Phase.ENDED and was_still and is_still and server.request is None:
            return runner, trace
        simulator.step(follower.act(time, sensed, returns), PERIOD)


def _labeler(roadmap: Roadmap) -> Labeler:
    return Labeler(roadmap.cells, roadmap.arena.events, max_speed=roadmap.robot.max_speed)


def _check_timetable(roadmap: Roadmap, timetable: Iterable[Entry]) -> None:
    """Refuse now the closings that would be refused on the way."""
    arena = roadmap.arena
    for entry in timetable:
        if isinstance(entry, Closing):
            arena = with_closing(arena, entry.name, entry.area)


def _close(runner: Runner, planner: Planner, labeler: Labeler, closing: Closing) -> tuple[Planner, Labeler]:
    """Carry the mission over to the arena with a closing. Return that one's planner and labeler."""
    roadmap, reading = planner.roadmap, None
    arena = with_closing(roadmap.arena, closing.name, closing.area)
    if closing.area is None:
        roadmap = replace(roadmap, arena=arena)
    else:
        roadmap = build_roadmap(arena, roadmap.robot, roadmap.margin, roomy=roadmap.roomy)
        raised, labeler = (labeler.letter or frozenset()).intersection(arena.events), _labeler(roadmap)
        for event in raised:
            labeler.set_event(event, True, runner.state.time)
        (reading,) = labeler.move(runner.state.point, runner.state.time)
    planner = planner.on(roadmap)
    runner.change(moved_to(runner.mission, roadmap), f"closed {closing.name}", planner, reading)
    return planner, labeler


def _report_work(runner: Runner, server: TimedActions, simulator: Simulator) -> str | None:
    """Tell the mission of its action and its battery. Return the action that has just succeeded, if any."""
    action, answer = server.answer() or (None, None)
    if answer:
        runner.handle(answer)
    if simulator.battery != runner.state.battery:
        runner.handle(inputs.Battery(simulator.battery))
        if simulator.is_flat:
            cause = "the battery ran out near ({:.2f}, {:.2f})".format(*simulator.state)
            runner.handle(inputs.Fail(MissionError(cause, Code.BATTERY_EMPTY)))
    return action if answer and answer.outcome is Outcome.DONE else None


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
