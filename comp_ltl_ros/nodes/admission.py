"""Takes a goal from its arrival to the start of its mission. Only one that has a plan gets the robot."""

import math
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import TypeVar

from rclpy.task import Future

from comp_ltl_ros.errors import Code, MissionError, NoPlanError
from comp_ltl_ros.mission.carrying import carry_over
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import after_action
from comp_ltl_ros.mission.request import Request, read_mission, with_added
from comp_ltl_ros.mission.searching import plan_for
from comp_ltl_ros.mission.state import MissionState
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.goals import Goal, Workers, until
from comp_ltl_ros.nodes.messages import from_goal, to_plan
from comp_ltl_ros.nodes.mission_host import MissionHost
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner

MOVED_ON = 0.25  # metres from its start at which a new plan is made again
LASTING = (Code.WRONG_FRAME, Code.BAD_INPUT, Code.BAD_RECORD)  # faults that waiting for a node does not cure

Fault = Callable[[], MissionError | None]
T = TypeVar("T")


class Admission:
    """`on_admit` is called just before a goal's mission starts, or is added to the running one."""

    def __init__(self, node: ArenaNode, host: MissionHost, on_admit: Callable[[Goal, bool], None]) -> None:
        self._node, self._host, self._on_admit = node, host, on_admit
        self._startup_ends = monotonic() + parameter(node, "startup_time")
        self._starting: set[Goal] = set()
        self._waiting: dict[Goal, tuple[Fault, Future, Outage]] = {}
        self._workers = Workers(node, 4)  # apart from the host's, so that no new goal holds up a mission

    async def take_up(self, goal: Goal) -> None:
        request, earlier = from_goal(goal.request), set(self._starting)
        # A goal that is sent before the robot has a pose is timed from its mission's start.
        asked = self._node.get_clock().now().nanoseconds * 1e-9 if self._host.feed.time else math.inf
        if not goal.request.plan_only:
            self._starting.add(goal)
        try:
            if goal.request.add:  # the mission that it is meant for may still be being planned
                await until(self._node, lambda: not (goal.open and earlier & self._starting))
            while goal.open and not await self._try(goal, request, asked):
                pass
        finally:
            self._starting.discard(goal)

    def watch(self) -> None:
        """Let the goals that wait for other nodes go on, or end them."""
        for goal, (find_fault, admitted, outage) in list(self._waiting.items()):
            fault = find_fault()
            starting = monotonic() < self._startup_ends and fault and fault.code not in LASTING
            if outage.too_long(fault) and not starting:
                goal.end(fault)
            if fault is None or not goal.open:
                del self._waiting[goal]
                admitted.set_result(None)
                self._node.executor.wake()
        if self._startup_ends > 0 and self._host.fault() is None:
            self._startup_ends = -math.inf

    async def _try(self, goal: Goal, request: Request, asked: float) -> bool:
        """Say whether the goal is dealt with. It is not if the arena or the mission changed meanwhile."""
        host, plan_only = self._host, goal.request.plan_only
        await until(self._node, lambda: not (host.changing and goal.open))
        planner, runner = host.planner, host.runner if goal.request.add else None
        running = runner and runner.mission

        def read() -> Mission:
            if running:
                return with_added(planner, running, request, lambda: not goal.open)
            return read_mission(planner, request, patience=host.patience, cancelled=lambda: not goal.open)

        def is_outdated() -> bool:
            grown = goal.request.add and (host.runner and host.runner.mission) is not running
            return not goal.open or host.changing or host.planner is not planner or grown

        mission = await self._timed(goal, read)
        goal.result.formula = str(mission.formula)
        await self._wait(goal, lambda: None if host.changing else host.fault(drives=not plan_only))
        if is_outdated():
            return False
        state = (
            carry_over(runner.mission, mission, runner.state) if runner else host.first_state(mission, asked)
        )
        plan = None
        if plan_only or not host.only_monitors:
            plan = await self._timed(goal, lambda: _plan(planner, mission, state, lambda: not goal.open))
            goal.result.planned, goal.result.plan = True, to_plan(plan)
            goal.result.estimated_seconds, goal.result.given_up = plan.estimated_seconds, list(plan.given_up)
        if plan and plan_only:
            if goal.open and not host.active:
                host.display.show(plan)
            goal.end()
        elif plan and plan.actions:
            await self._wait(goal, host.server.fault)
        if is_outdated():
            return False
        self._on_admit(goal, runner is not None)
        if runner:
            host.add(request, mission)
        else:
            now = host.first_state(mission, asked)
            same = (now.progress.letter, now.progress.counts) == (
                state.progress.letter,
                state.progress.counts,
            )
            unmoved = same and not state.progress.acting and math.dist(now.point, state.point) < MOVED_ON
            host.start(request, mission, now, plan if unmoved else None)
        return True

    async def _wait(self, goal: Goal, find_fault: Fault) -> None:
        if goal.open and find_fault():
            self._waiting[goal] = (find_fault, admitted := Future(), Outage(self._node))
            await admitted

    async def _timed(self, goal: Goal, work: Callable[[], T]) -> T:
        began = monotonic()
        try:
            return await self._workers.run(work)
        finally:
            goal.result.plan_seconds += monotonic() - began


def _plan(planner: Planner, mission: Mission, state: MissionState, cancelled: Callable[[], bool]) -> Plan:
    """While an action is open, a plan for either of its outcomes will do."""
    try:
        return plan_for(planner, mission, state, cancelled)
    except NoPlanError:
        if (intent := state.progress.acting) is None:
            raise
    done = after_action(mission, state.progress, intent, state.point)
    return plan_for(planner, mission, replace(state, progress=done), cancelled)
