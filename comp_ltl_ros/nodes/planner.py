"""The planner node: serves `execute_ltl`, and the services that steer a mission or read its record."""

import json
import math
from collections.abc import Callable
from time import monotonic

from std_srvs.srv import Trigger

from comp_ltl_interfaces.action import ExecuteLtl, ExecuteSkills
from comp_ltl_interfaces.msg import Letter
from comp_ltl_interfaces.srv import GetHistory, SetCounter, SetOutcome
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Phase
from comp_ltl_ros.nodes.admission import Admission
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.goals import Goal, GoalServer, serve
from comp_ltl_ros.nodes.messages import to_plan
from comp_ltl_ros.nodes.mission_host import MissionHost
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.site_keeper import SiteKeeper
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up
from comp_ltl_ros.record.missions import MissionRecord

FEEDBACK_PERIOD = 0.09  # seconds


class PlannerNode(ArenaNode):
    def __init__(self) -> None:
        super().__init__("planner")
        record = MissionRecord(self.state_dir)
        self._restore_site(record)
        roadmap = self.build_roadmap(self.arena)
        planner = Planner(roadmap, parameter(self, "detour"), parameter(self, "abstraction"))
        warm_up()
        planner.read("true")  # waits for Spot to load, so that the first goal does not
        self._goals: list[Goal] = []  # whose mission has the robot: the first, and those added to it
        self._reported = -math.inf
        host = self._host = MissionHost(
            self,
            planner,
            record,
            on_stop=self._on_stop,
            on_pose=lambda: self._admission.watch(),
            on_change=self._update_attention,
        )
        self._admission: Admission = Admission(self, host, self._on_admit)
        SiteKeeper(self, host)
        self._serve("pause", host.pause)
        self._serve("resume", host.resume)
        self._serve("stop", self._stop)
        self._serve("status", lambda: json.dumps(record.status()))
        self.create_service(GetHistory, "get_history", self._get_history)
        serve(self, SetOutcome, "set_outcome", self._set_outcome)
        serve(self, SetCounter, "set_counter", self._set_counter)
        self._server = GoalServer(self, ExecuteLtl, "execute_ltl", self._begin, self._on_end)
        if host.only_monitors:  # no other node serves it then, and `comp-ltl stop` expects an answer
            GoalServer(self, ExecuteSkills, "execute_skills", _refuse_to_drive)

    def watch(self) -> None:
        self._admission.watch()
        self._host.watch()
        if monotonic() - self._reported > FEEDBACK_PERIOD:  # also the client's sign that this node lives
            self._reported = monotonic()
            for goal in self._server.open_goals:
                goal.publish_feedback(self._feedback(goal))

    def health(self) -> MissionError | str:
        runner, record_fault = self._host.runner, self.record_fault(self._host.record.store)
        doing = f"{runner.state.phase.value}: {runner.mission.formula}" if runner else "idle"
        return self._host.fault() or record_fault or doing

    def give_up(self, error: MissionError) -> None:
        self._host.interrupt(error)
        self._server.end_all(error)

    def _restore_site(self, record: MissionRecord) -> None:
        before, self.site = record.work.closings, record.restore_site(self.site.file)
        for closing in before:
            if closing in self.site.closings:
                self.get_logger().info(f"still closed, by the record: {closing.name}")
            else:
                self.get_logger().error(f"no longer closed, as it does not fit this arena: {closing.name}")

    async def _begin(self, goal: Goal) -> None:
        self._update_attention()
        await self._admission.take_up(goal)

    def _on_admit(self, goal: Goal, is_added: bool) -> None:
        if not is_added:
            taken_over = MissionError(f"a new goal took over: {goal.result.formula}", Code.PREEMPTED)
            self._host.end(taken_over)
            for earlier in self._server.open_goals:
                if earlier.serial < goal.serial and not earlier.request.plan_only:
                    earlier.end(taken_over)
        self._goals.append(goal)
        self.get_logger().info(f"mission: {goal.result.formula}")

    def _on_stop(self, runner: Runner, error: MissionError | None) -> None:
        goals, self._goals = self._goals, []
        if not goals:
            self.get_logger().info(f"mission stopped: {error or 'success'}")
            self._update_attention()
        for goal in goals:
            result = goal.result
            result.formula, result.least_margin = str(runner.mission.formula), runner.least_margin.metres
            result.word = [Letter(labels=sorted(letter)) for letter in runner.word]
            result.actions, result.given_up = runner.actions, list(runner.given_up)
            result.replans = max(runner.state.plans - 1, 0)
            result.followed = [to_plan(plan) for plan in runner.followed]
            goal.end(error)

    def _on_end(self, goal: Goal) -> None:
        if goal in self._goals and goal.error:
            self._host.end(goal.error)
        if goal.request.plan_only:
            self.get_logger().info(f"plan only: {goal.error or f'planned {goal.result.formula}'}")
        else:
            self.get_logger().info(f"goal ended: {goal.error or 'success'}")
        self._update_attention()

    def _update_attention(self) -> None:
        """Read poses promptly, and ask the labeler to do so, only while there is work."""
        needed = bool(self._server.open_goals) or self._host.active or self._host.changing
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

    async def _set_outcome(self, request: SetOutcome.Request) -> None:
        self._host.server.decide(done=request.done)

    async def _set_counter(self, request: SetCounter.Request) -> None:
        self._host.record.set_counter(self.arena, request.name, request.value)

    def _get_history(self, request: GetHistory.Request, response: GetHistory.Response) -> GetHistory.Response:
        try:
            response.json = json.dumps(self._host.record.history(request.id or None))
        except MissionError as error:
            response.error_code, response.error_msg = int(error.code), str(error)
        return response

    def _feedback(self, goal: Goal) -> ExecuteLtl.Feedback:
        feedback = ExecuteLtl.Feedback(formula=goal.result.formula, phase=Phase.PLANNING.value)
        if goal not in self._goals or self._host.runner is None:
            return feedback
        state = self._host.runner.state
        feedback.phase, feedback.lap = state.phase.value, state.progress.laps
        feedback.action = state.progress.acting.action if state.progress.acting else ""
        if itinerary := state.itinerary:
            legs = itinerary.plan.legs
            feedback.leg, feedback.legs = itinerary.leg_index, len(legs)
            feedback.skill = legs[feedback.leg].task if legs else ""
            feedback.distance_left = itinerary.distance_left(self._host.feed.point)
            feedback.waits_for = list(itinerary.plan.waits_for)
        return feedback


async def _refuse_to_drive(_goal: Goal) -> None:
    raise InputError("the nodes only monitor the robot; launch them with executor:=skills to drive it")
