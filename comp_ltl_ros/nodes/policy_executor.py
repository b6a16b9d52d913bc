"""The policy_executor node: serves `execute_skills`, and alone commands the robot."""

import math
from time import monotonic

import numpy as np
from std_msgs.msg import UInt64

from comp_ltl_interfaces.action import ExecuteSkills
from comp_ltl_interfaces.srv import GetTrail
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.control.terrain import terrain_of
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.logic.graded import load_tasks
from comp_ltl_ros.mission.blockage import as_found
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.controllers import chosen_controller
from comp_ltl_ros.nodes.goals import Goal, GoalServer, Workers
from comp_ltl_ros.nodes.messages import LEASE_LOST, NEWEST, from_points, roadmap_digest, stop_of, to_points
from comp_ltl_ros.nodes.motors import Motors
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.poses import PoseSource
from comp_ltl_ros.nodes.scans import ScanSource
from comp_ltl_ros.nodes.site_follower import SiteFollower, Switch
from comp_ltl_ros.record.gaps import TimedState, Trail
from comp_ltl_ros.record.site import Site
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import Roadmap

FEEDBACK_PERIOD = 0.09  # seconds
HEARTBEAT_PERIOD = 0.4
POSE_OVERDUE = 1.3 * PERIOD
DISCOVERY_TIME = 6.0  # seconds that a new node may need to find the base's topics
ARENA_CHANGED = "the policy_executor has taken up another arena"


class PolicyExecutor(ArenaNode):
    """Answers each pose with a command. Any fault brakes the robot, and one that lasts ends the goal."""

    def __init__(self) -> None:
        super().__init__("policy_executor")
        self._motors = Motors(self)  # first, so that its backstop starts while the rest is loaded
        self._mapped = self.build_roadmap(self.arena)
        self._digest = roadmap_digest(self._mapped)
        self._blockage = np.empty((0, 2))  # that the follower's roadmap holds
        controller, self._nav2 = chosen_controller(self)
        tasks = load_tasks(parameter(self, "tasks") or None, self.arena)
        self._follower = Follower(self._mapped, controller, tasks=tasks)
        self._follower.warm_up()
        self._timeout = parameter(self, "timeout")
        self._goal: Goal | None = None
        self._outage = Outage(self)
        self._lease, self._renewed = 0, -math.inf
        self._stepped = self._reported = -math.inf
        self._known = (0.0, 0.0)  # the stamp of the motors' state, and the clock's time when that was set
        self._overdue = self.create_timer(PERIOD, self._step_without_pose)
        self._workers = Workers(self, 1)
        self._poses = PoseSource(self, self._on_pose, depth=1)
        self._scans = ScanSource(self, self._poses)
        self.create_subscription(UInt64, "lease", self._on_lease, NEWEST)
        self._trail = Trail()
        self.create_service(GetTrail, "get_trail", self._get_trail)
        self._heartbeat, self._beaten = self.create_publisher(UInt64, "heartbeat", NEWEST), -math.inf
        self._sites = SiteFollower(self, self._prepare)
        self._server = GoalServer(self, ExecuteSkills, "execute_skills", self._begin, self._on_end)
        self._discovered = monotonic() + DISCOVERY_TIME

    def watch(self) -> None:
        if not self.busy:
            self._motors.find_base()
        if self._poses.stale:
            self._motors.brake(blind=True)
        if self._goal and self._outage.too_long(fault := self._fault()) and monotonic() > self._discovered:
            self._goal.end(fault)
        if monotonic() - self._reported > FEEDBACK_PERIOD:  # also the planner's sign that this node lives
            self._reported = monotonic()
            for goal in self._server.open_goals:
                goal.publish_feedback(self._feedback() if goal is self._goal else ExecuteSkills.Feedback())
        if monotonic() - self._beaten > HEARTBEAT_PERIOD:
            self._beaten = monotonic()
            self._heartbeat.publish(UInt64(data=self.instance))
        self.busy = self._motors.engaged or bool(self._server.open_goals)

    def health(self) -> MissionError | str:
        return self._fault() or ("driving" if self._goal else "idle")

    def give_up(self, error: MissionError) -> None:
        self._server.end_all(error)

    def destroy_node(self) -> None:
        self._motors.close()
        super().destroy_node()

    def _fault(self) -> MissionError | None:
        fault = self._poses.fault() or self._scans.fault() or self._motors.fault()
        fault = fault or (self._nav2.fault() if self._nav2 else None)
        lease = self._goal.request.lease if self._goal else 0
        if not fault and lease and (lease != self._lease or monotonic() - self._renewed > self._timeout):
            return MissionError(LEASE_LOST, Code.NODE_LOST)
        return fault

    async def _begin(self, goal: Goal) -> None:
        self.busy, request = True, goal.request
        if request.site.file:  # the goal can outrun the topic
            await self._sites.take_up(request.site)
        if not goal.open:
            return
        if request.roadmap not in ("", self._digest):
            raise InputError(
                "the planner and the policy_executor differ in their arena, robot, margin or tightness"
            )
        prefix, cycle = _read_orders(request)
        blockage = from_points(request.blockage)
        pose_error = max(self._mapped.pose_error, request.pose_error)
        if not np.array_equal(blockage, self._blockage) or pose_error != self._follower.roadmap.pose_error:
            mapped = self._mapped
            roadmap = await self._workers.run(lambda: self._prepared_with(blockage, pose_error))
            if mapped is not self._mapped:
                goal.end(MissionError(ARENA_CHANGED, Code.PREEMPTED))
            if not goal.open:
                return
            self._take_over(goal)  # the running legs have no meaning on another roadmap
            self._follower.use(roadmap)
            self._blockage = blockage
        self._follower.start(prefix, cycle, request.laps)
        self._take_over(goal)
        self._goal, self._outage = goal, Outage(self)
        if not self._motors.engaged and not self._fault():
            self._step_without_pose()

    def _prepared_with(self, blockage: np.ndarray, pose_error: float) -> Roadmap:
        roadmap = as_found(self._mapped, blockage, pose_error)
        terrain_of(roadmap)  # on the node's own thread it would silence the feedback
        return roadmap

    def _prepare(self, site: Site) -> Switch:
        roadmap, tasks = (
            self.build_roadmap(site.arena),
            load_tasks(parameter(self, "tasks") or None, site.arena),
        )
        terrain_of(roadmap)

        def switch() -> None:
            if self._goal:
                self._goal.end(MissionError(ARENA_CHANGED, Code.PREEMPTED))
            self._mapped, self._digest, self._blockage = roadmap, roadmap_digest(roadmap), np.empty((0, 2))
            self._follower.use(roadmap)
            self._follower.tasks = tasks
            self._follower.poses.use(site.arena.floor)
            self._scans.use(site.arena.floor)

        return switch

    def _take_over(self, goal: Goal) -> None:
        self._goal = None
        for earlier in self._server.open_goals:
            if earlier.serial < goal.serial:
                earlier.end(MissionError("a new goal took over the policy_executor", Code.PREEMPTED))

    def _on_end(self, goal: Goal) -> None:
        if goal is self._goal:
            self._goal = None
            self._follower.halt()
            self._motors.brake(blind=self._poses.stale)
            if self._nav2:
                self._nav2.cancel()

    def _on_lease(self, lease: UInt64) -> None:
        self._lease, self._renewed = lease.data, monotonic()

    def _on_pose(self, time: float, state: State) -> None:
        poses = self._follower.poses
        self._scans.note_pose(time, poses.update(time, state, self._poses.reported_error))
        self._scans.correct(poses)
        self._motors.note_pose(state)
        self._known = time, self._now()
        if not -self._timeout < time - self._stepped < 0.75 * PERIOD:
            self._step(time, state)
        self._trail.add(TimedState(time, state))

    def _get_trail(self, _request: GetTrail.Request, response: GetTrail.Response) -> GetTrail.Response:
        self.inputs.catch_up()
        response.poses = [float(number) for time, state in self._trail.poses for number in (time, *state)]
        return response

    def _step_without_pose(self) -> None:
        """Bridge a late pose, since the guard vouches for a command for little more than one period."""
        if not self.busy or self._poses.stale:
            self._overdue.cancel()
            return
        (time, then), now = self._known, self._now()
        elapsed = min(max(now - then, 0.0), self._timeout)
        self._known = time + elapsed, now
        self._step(time + elapsed, self._motors.reckon(elapsed))

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _step(self, time: float, state: State) -> None:
        self._stepped = time
        if self.busy:
            wait = POSE_OVERDUE if self._poses.next_expected - time < POSE_OVERDUE else PERIOD
            self._overdue.timer_period_ns = int(wait * 1e9)
            self._overdue.reset()
        if self._goal is None and self._motors.engaged:
            self._follower.act(time, state)  # halted; so that its estimate of the lag sees the braking
        if self._goal is None or self._fault():
            self._motors.brake()
            return
        goal, follower, returns = self._goal, self._follower, self._scans.returns()
        self._discovered = -math.inf
        self._motors.drive(follower.act(time, state, returns))
        if follower.status is Status.ARRIVED:
            goal.end()
        elif follower.status is Status.BLOCKED:
            goal.result.returns = [] if returns is None else to_points(follower.obstacles_among(returns))
            goal.end(
                MissionError(f"the robot makes no progress towards {follower.progress.task}", Code.STALLED)
            )
        elif follower.status is Status.FAILED:
            goal.end(follower.error or MissionError("the follower failed without a cause"))

    def _feedback(self) -> ExecuteSkills.Feedback:
        progress = self._follower.progress
        return ExecuteSkills.Feedback(
            leg=progress.leg,
            skill=progress.task,
            lap=progress.lap,
            distance_left=float(progress.distance_left),
        )


def _read_orders(request: ExecuteSkills.Goal) -> tuple[list[TaskLeg], list[TaskLeg]]:
    """Return a goal's prefix and cycle."""
    count = len(request.tasks)
    if request.cycle_size > count:
        raise InputError(f"cycle_size is {request.cycle_size}, but there are only {count} tasks")
    if len(request.routes) not in (0, count):
        raise InputError(
            f"there are {count} tasks and {len(request.routes)} routes; give one for each, or none"
        )
    routes = [from_points(route.points) for route in request.routes] or [np.empty((0, 2))] * count
    if any(len(route.stop) not in (0, 2, 3) for route in request.routes):
        raise InputError("a stop is x and y, and optionally a yaw")
    numbers = (*routes, *(route.stop for route in request.routes), from_points(request.blockage))
    if not all(np.isfinite(points).all() for points in (*numbers, request.pose_error)):
        raise InputError("a point of the goal is NaN or infinite")
    stops = list(map(stop_of, request.routes)) or [None] * count
    orders = [
        TaskLeg(task, route if len(route) else None, stop)
        for task, route, stop in zip(request.tasks, routes, stops, strict=True)
    ]
    return orders[: count - request.cycle_size], orders[count - request.cycle_size :]
