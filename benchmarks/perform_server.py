"""A user's own server of `perform`, for `benchmarks.work_gazebo`. It runs until its input is closed.

Its argument is JSON: each action's seconds, and the failures of a `work_missions.Mission`. It waits those
seconds of simulated time, and prints the time and the name of each success.
"""

import json
import select
import sys

import rclpy
from rclpy.action import ActionServer
from rosgraph_msgs.msg import Clock

from benchmarks.work_missions import Failure, Mission
from comp_ltl_interfaces.action import Perform
from comp_ltl_ros.nodes.messages import NEWEST, seconds
from comp_ltl_ros.nodes.transport import robust_transport


class Server:
    def __init__(self, node, durations, failures):
        self._durations, self._time, self._due = durations, 0.0, []
        self._succeeds = Mission("", (0, 0, 0), failures=tuple(Failure(*one) for one in failures)).server()
        node.create_subscription(Clock, "clock", self._on_clock, NEWEST)
        ActionServer(node, Perform, "perform", self._finish, handle_accepted_callback=self._begin)

    def _begin(self, goal):
        self._due.append((self._time + self._durations[goal.request.name], goal))

    def _on_clock(self, message):
        self._time = seconds(message.clock)
        while self._due and self._due[0][0] <= self._time:
            self._due.pop(0)[1].execute()

    def _finish(self, goal):
        if success := self._succeeds(goal.request.name, goal.request.labels):
            print(self._time, goal.request.name, flush=True)
        goal.succeed()
        return Perform.Result(success=success, message="" if success else "jammed")


def main():
    with robust_transport():
        rclpy.init(args=[])
        node = rclpy.create_node("perform_server")
    Server(node, *json.loads(sys.argv[1]))
    while not select.select([sys.stdin], [], [], 0)[0]:
        rclpy.spin_once(node, timeout_sec=0.1)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main()
