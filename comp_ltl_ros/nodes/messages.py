"""Conversions between the project's types and ROS messages."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, Twist, TwistStamped, Vector3, Wrench
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from comp_ltl_interfaces import msg
from comp_ltl_interfaces.action import ExecuteLtl
from comp_ltl_ros.errors import Code, InputError, MissionError, NoPlanError
from comp_ltl_ros.mission.request import Request
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.record.site import Closing, Site
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.work import Stop

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EVERY_LETTER = QoSProfile(depth=256, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
BAD_INPUT = (Code.BAD_INPUT, Code.BAD_FORMULA, Code.UNKNOWN_NAME, Code.LIMIT)
LEASE_LOST = "the policy_executor node no longer hears the planner"
NOT_READY = "the mission cannot go on yet: "  # begins a refusal of `resume` that may soon pass


def seconds(stamp: Time) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_stamp(time: float) -> Time:
    whole, nanoseconds = divmod(round(time * 1e9), 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def yaw_of(q: Quaternion) -> float:
    return math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)


def to_pose(x: float, y: float, yaw: float = 0.0) -> Pose:
    turn = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return Pose(position=Point(x=float(x), y=float(y)), orientation=turn)


def to_transform(pose: Pose) -> Transform:
    return Transform(translation=Vector3(x=pose.position.x, y=pose.position.y), rotation=pose.orientation)


def to_points(points: np.ndarray, z: float = 0.0) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y in points.tolist()]


def from_points(points: Iterable[Point]) -> np.ndarray:
    return np.array([(point.x, point.y) for point in points]).reshape(-1, 2)


def to_route(leg: Leg) -> msg.Route:
    return msg.Route(points=to_points(leg.route), stop=[float(n) for n in leg.stop or () if n is not None])


def stop_of(route: msg.Route) -> Stop | None:
    return Stop(*route.stop) if route.stop else None


def to_plan(plan: Plan) -> msg.Plan:
    def legs(part: Iterable[Leg]) -> list[msg.Leg]:
        return [
            msg.Leg(
                task=leg.task,
                labels=sorted(leg.letter),
                route=to_route(leg),
                actions=list(leg.actions),
                enters=bool(leg.enters),
            )
            for leg in part
        ]

    return msg.Plan(
        prefix=legs(plan.prefix),
        cycle=legs(plan.cycle),
        length=plan.length,
        cycle_length=plan.cycle_length,
        optimal=bool(plan.optimal),
        waits_for=list(plan.waits_for),
        label_skills=list(plan.label_skills),
        estimated_seconds=float(plan.estimated_seconds),
        cycle_seconds=float(plan.cycle_seconds),
        given_up=list(plan.given_up),
    )


def from_plan(plan: msg.Plan) -> Plan:
    def legs(part: Iterable[msg.Leg]) -> tuple[Leg, ...]:
        return tuple(
            Leg(
                leg.task,
                frozenset(leg.labels),
                from_points(leg.route.points),
                actions=tuple(leg.actions),
                stop=stop_of(leg.route),
                enters=leg.enters,
            )
            for leg in part
        )

    return Plan(
        legs(plan.prefix),
        legs(plan.cycle),
        plan.optimal,
        tuple(plan.waits_for),
        tuple(plan.label_skills),
        estimated_seconds=plan.estimated_seconds,
        cycle_seconds=plan.cycle_seconds,
        given_up=tuple(plan.given_up),
    )


def from_goal(goal: ExecuteLtl.Goal) -> Request:
    within = tuple((deadline.seconds, deadline.formula) for deadline in goal.within)
    return Request(
        goal.formula, goal.laps, within, tuple((wish.metres, wish.formula) for wish in goal.prefer)
    )


def to_closing(closing: Closing) -> msg.Closing:
    return msg.Closing(
        name=closing.name, **{key: list(map(float, shape)) for key, shape in closing.shape.items()}
    )


def from_closing(closing: msg.Closing) -> Closing:
    return Closing(closing.name, tuple(closing.rectangle), tuple(closing.circle))


def to_site(site: Site) -> msg.Site:
    return msg.Site(file=site.file.digest, closings=list(map(to_closing, site.closings)))


def command_topic(drive: str, stamped: bool) -> tuple[Any, str]:
    """Return the type and name of the topic on which a robot takes its commands."""
    return (Wrench, "cmd_force") if drive == "force" else (TwistStamped if stamped else Twist, "cmd_vel")


def roadmap_digest(roadmap: Roadmap) -> str:
    """Return a short text that is equal for roadmaps of the same arena, robot, margin and room."""
    made_from = roadmap.arena.digest, roadmap.robot, roadmap.margin, roadmap.room
    return hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]


def to_error(code: Code, message: str) -> MissionError:
    kinds = dict.fromkeys(BAD_INPUT, InputError) | {Code.NO_PLAN: NoPlanError}
    return kinds.get(code, MissionError)(message, code)


def error_of(answer: Any) -> MissionError | None:
    return to_error(Code(answer.error_code), answer.error_msg) if answer.error_code else None


def result_of(response: Any, server: str) -> Any:
    """Return the result in an action's response. A restarted server's is empty, and would read as success."""
    result = response.result
    if response.status != GoalStatus.STATUS_SUCCEEDED and not result.error_code:
        result.error_code, result.error_msg = int(Code.NODE_LOST), f"the {server} node has forgotten the goal"
    return result
