"""The planner's hold on the executor: it keeps the robot on one set of orders, under a lease."""

import secrets
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import UInt64

from comp_ltl_interfaces.action import ExecuteSkills
from comp_ltl_interfaces.msg import Route
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.executor import Report, Stalled
from comp_ltl_ros.mission.state import Arrived, Fail
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.nodes.messages import from_points, result_of, to_points
from comp_ltl_ros.world.roadmap import Roadmap

SILENCE = 0.5  # seconds without feedback after which the executor counts as missing
WITHDRAWN = 0  # a lease that no goal has


class ExecutorLink:
    """An `Executor` that is the policy_executor node. `on_report` is called when there is a report."""

    def __init__(self, node: Node, digest: str, on_report: Callable[[], None]) -> None:
        self._drive: Drive | None = None
        self._reports: list[Report] = []
        self._digest, self._on_report = digest, on_report
        self._client = ActionClient(node, ExecuteSkills, "execute_skills")
        self._leases = node.create_publisher(UInt64, "lease", 1)
        self._lease = WITHDRAWN
        self._handle: Any = None
        self._heard = 0.0

    def fault(self) -> MissionError | None:
        if self._drive:
            present = monotonic() - self._heard < SILENCE
        else:
            present = self._client.server_is_ready() and self._leases.get_subscription_count() > 0
        return None if present else MissionError("the policy_executor node does not answer", Code.NODE_LOST)

    def permit(self) -> None:
        """Let the robot drive a little longer."""
        if self._drive:
            self._leases.publish(UInt64(data=self._lease))

    def halt(self) -> None:
        if self._drive:
            self._leases.publish(UInt64(data=WITHDRAWN))  # this works even before the goal is accepted
            if self._handle:
                self._handle.cancel_goal_async()
        self._drive, self._lease, self._handle, self._reports = None, WITHDRAWN, None, []

    def reports(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def start(self, drive: Drive, roadmap: Roadmap, obstacles: np.ndarray) -> None:
        """Replace whatever the robot is driving."""
        self._drive, self._handle, self._heard, self._reports = drive, None, monotonic(), []
        lease = self._lease = 1 + secrets.randbits(63)
        legs = (*drive.prefix, *drive.cycle)
        goal = ExecuteSkills.Goal(
            tasks=[leg.task for leg in legs],
            cycle_size=len(drive.cycle),
            laps=drive.laps,
            routes=[Route(points=to_points(leg.route)) for leg in legs],
            blockage=to_points(obstacles),
            roadmap=self._digest,
            lease=lease,
        )

        def on_feedback(_message: Any) -> None:
            if lease == self._lease:
                self._heard = monotonic()

        def on_accepted(future: Any) -> None:
            handle = future.result()
            handle.get_result_async().add_done_callback(on_result)  # rclpy forgets a goal only on its result
            if lease == self._lease:
                self._handle = handle
            else:
                handle.cancel_goal_async()

        def on_result(future: Any) -> None:
            if lease == self._lease:
                self._handle = None
                self._reports = [_report_of(result_of(future.result(), "policy_executor"))]
                self._on_report()

        self.permit()
        self._client.send_goal_async(goal, on_feedback).add_done_callback(on_accepted)


def _report_of(result: ExecuteSkills.Result) -> Report:
    code = Code(result.error_code)
    if code is Code.STALLED:
        return Stalled(from_points(result.returns))
    return Arrived() if code is Code.OK else Fail(MissionError(result.error_msg, code))
