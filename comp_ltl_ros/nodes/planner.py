"""The planner node: serves `execute_ltl`, and the services that steer a mission or read its record."""

import json
import math
from collections.abc import Callable
from time import monotonic

from rclpy.task import Future
from std_srvs.srv import Trigger

from comp_ltl_interfaces.action import ExecuteLtl, ExecuteSkills
from comp_ltl_interfaces.msg import Letter
from comp_ltl_interfaces.srv import GetHistory
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Phase
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.goals import Goal, GoalServer, Workers
from comp_ltl_ros.nodes.messages import to_plan
from comp_ltl_ros.nodes.mission_host import MissionHost
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up

FEEDBACK_PERIOD = 0.09  # seconds
MOVED_ON = 0.25  # metres from its start at which a new plan is made again
LASTING = (Code.WRONG_FRAME, Code.BAD_INPUT, Code.BAD_RECORD)  # faults that waiting for a node does not cure


class PlannerNode(ArenaNode):
    def __init__(self) -> None:
        super().__init__("planner")
        roadmap = self.build_roadmap()
        self._planner = Planner(roadmap, parameter(self, "detour"), parameter(self, "abstraction"))
        warm_up()
        self._planner.read("true")  # waits for Spot to load, so that the first goal does not
        self._startup_ends = monotonic() + parameter(self, "startup_time")
        self._goal: Goal | None = None  # whose mission has the robot
        self._waiting: dict[Goal, tuple[Future, Outage]] = {}  # for the other nodes
        self._reported = -math.inf
        self._workers = Workers(self, 4)  # apart from the host's, so that no new goal holds up a mission
        host = self._host = MissionHost(
            self, self._planner, on_stop=self._on_stop, on_pose=self._admit_waiting
        )
        self._serve("pause", host.pause)
        self._serve("resume", host.resume)
        self._serve("stop", self._stop)
        self._serve("status", lambda: json.dumps(host.record.status()))
        self.create_service(GetHistory, "get_history", self._get_history)
        self._server = GoalServer(self, ExecuteLtl, "execute_ltl", self._begin, self._on_end)
        if host.only_monitors:  # no other node serves it then, and `comp-ltl stop` expects an answer
            GoalServer(self, ExecuteSkills, "execute_skills", _refuse_to_drive, lambda goal: None)

    def watch(self) -> None:
        self._admit_waiting()
        if self._startup_ends > 0 and self._host.fault() is None:
            self._startup_ends = -math.inf
        self._host.watch()
        if monotonic() - self._reported > FEEDBACK_PERIOD:  # also the client's sign that this node lives
            self._reported = monotonic()
            for goal in self._server.open_goals:
                goal.publish_feedback(self._feedback(goal))

    def health(self) -> MissionError | str:
        runner, record_fault = self._host.runner, self.record_fault(self._host.record.store)
        doing = f"{runner.state.phase.value}: {runner.mission.monitor.formula}" if runner else "idle"
        return self._host.fault() or record_fault or doing

    def give_up(self, error: MissionError) -> None:
        self._host.interrupt(error)
        self._server.end_all(error)

    async def _begin(self, goal: Goal) -> None:
        """Plan for a new goal. Only one that has a plan takes the robot from the running one."""
        planner, request, feed, began = self._planner, goal.request, self._host.feed, monotonic()
        self._update_attention()
        monitor = await self._workers.run(lambda: planner.read(request.formula, lambda: not goal.open))
        goal.result.formula, goal.result.plan_seconds = str(monitor.formula), monotonic() - began
        if goal.open and self._host.fault(drives=not request.plan_only):
            self._waiting[goal] = (admitted := Future(), Outage(self))
            await admitted
        if not goal.open:
            return
        if self._host.only_monitors and not request.plan_only:
            self._take_over(goal, monitor, None)
            return
        letter, point, began = feed.letter, feed.point, monotonic()
        plan = await self._workers.run(
            lambda: planner.plan(monitor.after(letter), point, lambda: not goal.open)
        )
        if not goal.open:
            return
        goal.result.planned, goal.result.plan = True, to_plan(plan)
        goal.result.plan_seconds += monotonic() - began
        if request.plan_only:
            if not self._host.active:
                self._host.display.show(plan)
            goal.end()
            return
        still_there = feed.letter == letter and math.dist(feed.point, point) < MOVED_ON
        self._take_over(goal, monitor, plan if still_there else None)

    def _take_over(self, goal: Goal, monitor: Monitor, plan: Plan | None) -> None:
        taken_over = MissionError(f"a new goal took over: {monitor.formula}", Code.PREEMPTED)
        self._host.end(taken_over)
        for earlier in self._server.open_goals:
            if earlier.serial < goal.serial and not earlier.request.plan_only:
                earlier.end(taken_over)
        self._goal = goal
        self.get_logger().info(f"mission: {monitor.formula}")
        self._host.start(goal.request.formula, monitor, goal.request.laps, plan)

    def _admit_waiting(self) -> None:
        for goal, (admitted, outage) in list(self._waiting.items()):
            fault = self._host.fault(drives=not goal.request.plan_only)
            starting = monotonic() < self._startup_ends and fault and fault.code not in LASTING
            if outage.too_long(fault) and not starting:
                goal.end(fault)
            if fault is None or not goal.open:
                del self._waiting[goal]
                admitted.set_result(None)
                self.executor.wake()

    def _on_stop(self, runner: Runner, error: MissionError | None) -> None:
        goal, self._goal = self._goal, None
        if goal is None:
            self.get_logger().info(f"mission stopped: {error or 'success'}")
            self._update_attention()
            return
        goal.result.word = [Letter(labels=sorted(letter)) for letter in runner.word]
        goal.result.least_margin = runner.least_margin.metres
        goal.result.replans = max(runner.state.plans - 1, 0)
        goal.result.followed = [to_plan(plan) for plan in runner.followed]
        goal.end(error)

    def _on_end(self, goal: Goal) -> None:
        if goal is self._goal and goal.error:
            self._host.end(goal.error)
        if goal.request.plan_only:
            self.get_logger().info(f"plan only: {goal.error or f'planned {goal.result.formula}'}")
        else:
            self.get_logger().info(f"goal ended: {goal.error or 'success'}")
        self._update_attention()

    def _update_attention(self) -> None:
        """Read poses promptly, and ask the labeler to do so, only while there is work."""
        needed = bool(self._server.open_goals) or self._host.active
        self._host.feed.want_fresh(needed)
        self.busy = needed

    def _serve(self, name: str, act: Callable[[], str]) -> None:
        def respond(_request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = act(), True
            except MissionError as error:
                response.message = str(error)
            self._update_attention()
            return response

        self.create_service(Trigger, name, respond)

    def _stop(self) -> str:
        formula = self._host.running_formula()
        self._host.end(MissionError("the mission was cancelled", Code.CANCELLED))
        return f"cancelled {formula}"

    def _get_history(self, request: GetHistory.Request, response: GetHistory.Response) -> GetHistory.Response:
        try:
            response.json = json.dumps(self._host.record.history(request.id or None))
        except MissionError as error:
            response.error_code, response.error_msg = int(error.code), str(error)
        return response

    def _feedback(self, goal: Goal) -> ExecuteLtl.Feedback:
        feedback = ExecuteLtl.Feedback(formula=goal.result.formula, phase=Phase.PLANNING.value)
        if goal is not self._goal or self._host.runner is None:
            return feedback
        state = self._host.runner.state
        feedback.phase, feedback.lap = state.phase.value, state.progress.laps
        if itinerary := state.itinerary:
            legs = itinerary.plan.legs
            feedback.leg, feedback.legs = itinerary.leg_index, len(legs)
            feedback.skill = legs[feedback.leg].task if legs else ""
            feedback.distance_left = itinerary.distance_left(self._host.feed.point)
            feedback.waits_for = list(itinerary.plan.waits_for)
        return feedback


async def _refuse_to_drive(_goal: Goal) -> None:
    raise InputError("the nodes only monitor the robot; launch them with executor:=skills to drive it")
