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
from comp_ltl_ros.mission.itinerary import Orders
from comp_ltl_ros.nodes.messages import result_of, to_points

SILENCE = 0.5  # seconds without feedback after which the executor counts as missing
WITHDRAWN = 0  # a lease that no goal has


class ExecutorLink:
    """`on_result` gets the executor's result for the present orders, and never that for earlier ones."""

    def __init__(self, node: Node, digest: str, on_result: Callable[[ExecuteSkills.Result], None]) -> None:
        self.orders: Orders | None = None
        self._digest, self._on_result = digest, on_result
        self._client = ActionClient(node, ExecuteSkills, "execute_skills")
        self._leases = node.create_publisher(UInt64, "lease", 1)
        self._lease = WITHDRAWN
        self._handle: Any = None
        self._heard = 0.0

    def fault(self) -> MissionError | None:
        if self.orders:
            present = monotonic() - self._heard < SILENCE
        else:
            present = self._client.server_is_ready() and self._leases.get_subscription_count() > 0
        return None if present else MissionError("the policy_executor node does not answer", Code.NODE_LOST)

    def renew(self) -> None:
        """Let the robot drive a little longer."""
        if self.orders:
            self._leases.publish(UInt64(data=self._lease))

    def stop(self) -> None:
        if self.orders:
            self._leases.publish(UInt64(data=WITHDRAWN))  # this works even before the goal is accepted
            if self._handle:
                self._handle.cancel_goal_async()
        self.orders, self._lease, self._handle = None, WITHDRAWN, None

    def drive(self, orders: Orders, blockage: np.ndarray) -> None:
        """Replace whatever the robot is driving."""
        self.orders, self._handle, self._heard = orders, None, monotonic()
        lease = self._lease = 1 + secrets.randbits(63)
        legs = (*orders.prefix, *orders.cycle)
        goal = ExecuteSkills.Goal(
            tasks=[leg.task for leg in legs],
            cycle_size=len(orders.cycle),
            laps=orders.laps,
            routes=[Route(points=to_points(leg.route)) for leg in legs],
            blockage=to_points(blockage),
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
                self._on_result(result_of(future.result(), "policy_executor"))

        self.renew()
        self._client.send_goal_async(goal, on_feedback).add_done_callback(on_accepted)
