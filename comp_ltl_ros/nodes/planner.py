"""The planner node: serves `execute_ltl`, monitors the word and replans."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from rclpy.task import Future
from std_srvs.srv import Trigger

from comp_ltl_interfaces.action import ExecuteLtl
from comp_ltl_interfaces.msg import Letter
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.progress import begin
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Fail, MissionState, Pause, Phase, Planned, Resume, Tick
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.executor_link import ExecutorLink
from comp_ltl_ros.nodes.goals import Goal, GoalServer, Workers
from comp_ltl_ros.nodes.markers import PlanDisplay
from comp_ltl_ros.nodes.messages import roadmap_digest, to_plan
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.word_feed import WordFeed
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up
from comp_ltl_ros.world.roadmap import build_roadmap

FEEDBACK_PERIOD = 0.09  # seconds
MOVED_ON = 0.25  # metres from its start at which a new plan is made again


@dataclass
class Running:
    """The goal that has the robot."""

    goal: Goal
    runner: Runner
    outage: Outage
    shown: Plan | None = None


class PlannerNode(ArenaNode):
    def __init__(self) -> None:
        super().__init__("planner")
        roadmap = build_roadmap(self.arena, self.robot, parameter(self, "margin"))
        self._planner = Planner(roadmap, parameter(self, "detour"), parameter(self, "abstraction"))
        self._patience = parameter(self, "patience")
        warm_up()
        self._planner.read("true")  # waits for Spot to load, so that the first goal does not
        self._startup_ends = monotonic() + parameter(self, "startup_time")
        self._mission: Running | None = None
        self._waiting: dict[Goal, tuple[Future, Outage]] = {}  # for the other nodes
        self._reported = -math.inf
        # Apart, so that no new goal can hold up the running one.
        self._newcomers, self._replanner = Workers(self, 4), Workers(self, 1)
        self._feed = WordFeed(
            self, on_reading=self._on_reading, on_break=self._on_break, on_pose=self._on_pose
        )
        self._link = ExecutorLink(self, roadmap_digest(roadmap), self._advance)
        self._display = PlanDisplay(self)
        self.create_service(Trigger, "pause", lambda _, response: self._pause(response, paused=True))
        self.create_service(Trigger, "resume", lambda _, response: self._pause(response, paused=False))
        self._server = GoalServer(self, ExecuteLtl, "execute_ltl", self._begin, self._on_end)

    def watch(self) -> None:
        self._admit_waiting()
        fault = self._fault()
        if fault is None:
            self._startup_ends = -math.inf
        if self._mission and self._mission.outage.too_long(fault):
            # The loss of a node can hold up the others' messages, so it is the likelier cause.
            self._mission.goal.end(self._link.fault() or fault)
        if monotonic() - self._reported > FEEDBACK_PERIOD:  # also the client's sign that this node lives
            self._reported = monotonic()
            for goal in self._server.open_goals:
                goal.publish_feedback(self._feedback(goal))

    def health(self) -> MissionError | str:
        runner = self._mission.runner if self._mission else None
        return self._fault() or (
            f"{runner.state.phase.value}: {runner.mission.monitor.formula}" if runner else "idle"
        )

    def give_up(self, error: MissionError) -> None:
        self._server.end_all(error)

    def _fault(self, *, drives: bool = True) -> MissionError | None:
        return self._feed.fault() or (self._link.fault() if drives else None)

    async def _begin(self, goal: Goal) -> None:
        """Plan for a new goal. Only one that has a plan takes the robot from the running one."""
        self.busy, planner, feed, began = True, self._planner, self._feed, monotonic()
        feed.want_fresh(True)
        monitor = await self._newcomers.run(lambda: planner.read(goal.request.formula, lambda: not goal.open))
        goal.result.formula, goal.result.plan_seconds = str(monitor.formula), monotonic() - began
        if goal.open and self._fault(drives=not goal.request.plan_only):
            self._waiting[goal] = (admitted := Future(), Outage(self))
            await admitted
        if not goal.open:
            return
        letter, point, began = feed.letter, feed.point, monotonic()
        plan = await self._newcomers.run(
            lambda: planner.plan(monitor.after(letter), point, lambda: not goal.open)
        )
        if not goal.open:
            return
        goal.result.planned, goal.result.plan = True, to_plan(plan)
        goal.result.plan_seconds += monotonic() - began
        if goal.request.plan_only:
            if self._mission is None:
                self._display.show(plan)
            goal.end()
            return
        for earlier in self._server.open_goals:
            if earlier.serial < goal.serial and not earlier.request.plan_only:
                earlier.end(MissionError(f"a new goal took over: {monitor.formula}", Code.PREEMPTED))
        mission = Mission(planner.roadmap, monitor, goal.request.laps, self._patience)
        state = MissionState(begin(mission, feed.letter, feed.point), feed.point, feed.time)
        runner = Runner(mission, state, planner, self._link, background=self._in_background)
        if feed.letter == letter and math.dist(feed.point, point) < MOVED_ON:
            runner.handle(Planned(plan, state.revision))
        self._mission = Running(goal, runner, Outage(self))
        self.get_logger().info(f"mission: {monitor.formula}")
        self._advance()

    def _admit_waiting(self) -> None:
        for goal, (admitted, outage) in list(self._waiting.items()):
            fault = self._fault(drives=not goal.request.plan_only)
            starting = monotonic() < self._startup_ends and fault and fault.code is not Code.WRONG_FRAME
            if outage.too_long(fault) and not starting:
                goal.end(fault)
            if fault is None or not goal.open:
                del self._waiting[goal]
                admitted.set_result(None)
                self.executor.wake()

    def _advance(self) -> None:
        if (mission := self._mission) is None:
            return
        runner = mission.runner
        if not self._feed.fault():
            runner.proceed()
        if runner.state.phase is Phase.ENDED:
            mission.goal.end(runner.error)
        elif runner.plan and runner.plan is not mission.shown:
            mission.shown = runner.plan
            self._display.show(runner.plan)

    def _in_background(self, work: Callable[[], Callable[[], None]]) -> None:
        async def search(_goal: Goal) -> None:
            (await self._replanner.run(work))()
            self._advance()

        if self._mission:
            self._server.spawn(self._mission.goal, search)

    def _on_reading(self, reading: Reading) -> None:
        if self._mission:
            self._mission.runner.handle(reading)
            self._advance()

    def _on_break(self, error: MissionError) -> None:
        if self._mission:
            self._mission.goal.end(error)

    def _on_pose(self) -> None:
        self._admit_waiting()
        if self._mission:
            self._mission.runner.handle(Tick(self._feed.point, self._feed.time))
            self._advance()

    def _on_end(self, goal: Goal) -> None:
        if self._mission and self._mission.goal is goal:
            runner, self._mission = self._mission.runner, None
            if goal.error:
                runner.handle(Fail(goal.error))
            goal.result.word = [Letter(labels=sorted(letter)) for letter in runner.word]
            goal.result.replans = max(runner.state.plans - 1, 0)
            self._display.show(Plan(()))
        self.get_logger().info(f"goal ended: {goal.error or 'success'}")
        self.busy = bool(self._server.open_goals)
        self._feed.want_fresh(self.busy)

    def _pause(self, response: Trigger.Response, *, paused: bool) -> Trigger.Response:
        if self._mission is None:
            response.message = "no mission is running"
            return response
        runner = self._mission.runner
        runner.handle(Pause() if paused else Resume())
        self._advance()
        response.success, response.message = (
            True,
            f"{'paused' if paused else 'resumed'} {runner.mission.monitor.formula}",
        )
        return response

    def _feedback(self, goal: Goal) -> ExecuteLtl.Feedback:
        feedback = ExecuteLtl.Feedback(formula=goal.result.formula, phase=Phase.PLANNING.value)
        if self._mission is None or self._mission.goal is not goal:
            return feedback
        state = self._mission.runner.state
        feedback.phase, feedback.lap = state.phase.value, state.progress.laps
        if itinerary := state.itinerary:
            legs = itinerary.plan.legs
            feedback.leg, feedback.legs = itinerary.leg_index, len(legs)
            feedback.skill = legs[feedback.leg].task if legs else ""
            feedback.distance_left = itinerary.distance_left(self._feed.point)
            feedback.waits_for = list(itinerary.plan.waits_for)
        return feedback
