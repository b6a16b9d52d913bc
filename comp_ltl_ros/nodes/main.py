"""Starts a node, and shuts it down with the robot at rest."""

import importlib
import os
import signal
import sys
import traceback
from contextlib import suppress
from time import monotonic
from typing import Any, NoReturn

from comp_ltl_ros.errors import Code, MissionError

WIND_DOWN_TIME = 3.0  # seconds that a shutdown waits for the robot to stop
FLUSH_TIME = 0.15  # and then for the last results to leave

CLASSES = {
    "planner": "PlannerNode",
    "policy_executor": "PolicyExecutor",
    "region_labeler": "RegionLabeler",
    "simulator": "SimulatorNode",
}
REMEDIES = {
    "comp_ltl_interfaces": "run `colcon build --base-paths . comp_ltl_interfaces` and source the result",
    "gazebo_msgs": "install ros-jazzy-gazebo-msgs, or choose another pose_source",
    "nav2_msgs": "install ros-jazzy-nav2-msgs, or choose another executor",
    "rclpy": "source ROS 2, or start this through ./run",
    "spot": "install it with `pip install spottl`, or from conda-forge",
}


def missing_module(error: ModuleNotFoundError) -> str:
    """Say which module is missing and how to get it."""
    name = (error.name or "").partition(".")[0]
    installer = "rosdep" if name.endswith(("_msgs", "_srvs")) else "pip"
    remedy = REMEDIES.get(
        name, f"install the package's dependencies with {installer}, as docs/install.md shows"
    )
    return f"{sys.executable} has no module {error.name}; {remedy}"


def main(name: str) -> NoReturn:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the networks are too small to gain from a second thread
    if name in ("planner", "region_labeler") and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):  # same share of the processor, but waking never interrupts the executor
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # rclpy's own handlers would close the context at once, and leave the last command standing.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: signals.append(number))
    try:
        _run(name, signals)
    except ModuleNotFoundError as error:
        sys.exit(f"{name}: {missing_module(error)}")
    except MissionError as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    sys.exit(0)


def _run(name: str, signals: list[int]) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from comp_ltl_ros.nodes.transport import robust_transport, shares_memory

    node_class = getattr(importlib.import_module(f"comp_ltl_ros.nodes.{name}"), CLASSES[name])
    with robust_transport():
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = node_class()
    if shares_memory():
        node.get_logger().warning(
            "your Fast DDS set-up uses shared memory, where a killed process can freeze this node for "
            "seconds; docs/ros.md#transport shows how to turn it off"
        )
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    node.get_logger().info("ready")
    cause = MissionError(f"the {name} node was shut down", Code.SHUT_DOWN)
    try:
        while not signals:
            executor.spin_once()  # the node's watchdog ends each wait
    except Exception as error:
        cause = MissionError(f"the {name} node failed: {error!r}")
        raise
    finally:
        _wind_down(node, executor, cause)
        node.destroy_node()
        rclpy.shutdown()


def _wind_down(node: Any, executor: Any, cause: MissionError) -> None:
    limit, end = monotonic() + WIND_DOWN_TIME, monotonic() + FLUSH_TIME
    while monotonic() < min(end, limit):
        try:
            node.give_up(cause)  # also of goals that arrive meanwhile
            executor.spin_once(timeout_sec=0.02)
        except Exception:  # the robot must still be braked
            traceback.print_exc()
        if node.busy:
            end = monotonic() + FLUSH_TIME
