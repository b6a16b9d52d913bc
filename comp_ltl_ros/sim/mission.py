"""Missions in the built-in simulator, on the same labeler, supervisor and follower that the nodes run."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission.estimator import PoseFilter
from comp_ltl_ros.mission.follower import PERIOD, Follower, Order, Status
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.supervisor import PATIENCE, Phase, Supervisor
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.dynamics import STOPPED_SPEED

SETTLING_STEPS = 60  # a robot stands and is localised for a while before it gets a mission


class EventChange(NamedTuple):
    time: float
    name: str
    value: bool


def run_mission(
    planner: Planner,
    monitor: Monitor,
    follower: Follower,
    simulator: Simulator,
    *,
    laps: int = 2,
    timetable: Iterable[EventChange] = (),
    patience: float = PATIENCE,
    laser: bool = False,
    planning: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> tuple[Supervisor, Trace]:
    """Drive until the mission has ended and the robot is at rest. The supervisor has the verdict.

    Each plan is made within the context that `planning` returns, so that a caller can time it.
    """
    roadmap = planner.roadmap
    labeler = Labeler(roadmap.cells, roadmap.arena.events, max_speed=roadmap.robot.max_speed)
    changes, pose_filter, trace = (
        deque(sorted(timetable, key=lambda change: change.time)),
        PoseFilter(),
        Trace(roadmap.arena.events),
    )
    supervisor, orders = None, None
    for before in range(-SETTLING_STEPS, 0):
        pose_filter.update(simulator.time + before * PERIOD, sensed := simulator.sense())
        follower.step(simulator.time + before * PERIOD, sensed)
    while True:
        time, sensed = simulator.time, simulator.sense()
        estimate = pose_filter.update(time, sensed)
        readings = []
        while changes and changes[0].time <= time + 1e-9:
            readings += labeler.set_event(*changes.popleft()[1:], time)
        readings += labeler.move(estimate[:2], time)
        supervisor = supervisor or Supervisor(
            planner, monitor, readings.pop().letter, laps=laps, patience=patience
        )
        trace.record(time, simulator.state, labeler.letter or frozenset())
        scan = simulator.scan() if laser else None

        for reading in readings:
            supervisor.observe(reading)
        supervisor.tick(time)
        if simulator.touched:
            supervisor.end(_contact(simulator))
        if supervisor.orders is orders and follower.status is Status.ARRIVED:
            supervisor.arrived(time)
        elif supervisor.orders is orders and follower.status is Status.BLOCKED:
            supervisor.blocked(scan.returns(estimate) if scan else np.zeros((0, 2)))
        elif supervisor.orders is orders and follower.error:
            supervisor.end(follower.error)
        if supervisor.phase is Phase.PLANNING:
            with planning():
                supervisor.replan(estimate[:2])
        if supervisor.phase is Phase.ENDED and simulator.state.speed < STOPPED_SPEED / 2:
            return supervisor, trace

        if supervisor.orders is not orders:
            orders = supervisor.orders
            follower.use(supervisor.planner.roadmap)
            if orders is not None:
                follower.start(orders.prefix, orders.cycle, orders.laps)
        simulator.step(follower.step(time, sensed, scan.returns(sensed) if scan else None), PERIOD)


def run_task(task: str, follower: Follower, simulator: Simulator) -> tuple[MissionError | None, Trace]:
    """Drive one composed skill, with no planner. Return what went wrong, if anything."""
    trace = Trace(follower.driver.roadmap.arena.events)
    follower.start([Order(task)])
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
