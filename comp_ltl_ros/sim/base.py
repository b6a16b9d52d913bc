"""How a simulated base behaves towards ROS, in either simulator."""

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.world.robot import Robot

REPORT_PERIOD = 0.05  # simulated seconds between two poses
COMMAND_TIMEOUT = 0.12  # simulated seconds without a command after which it brakes
SCAN_PERIOD = 0.1


def check_drive(robot: Robot) -> None:
    """Refuse a drive that has neither a ROS command nor a Gazebo model."""
    if robot.drive not in ("force", "differential"):
        raise InputError(
            f"a {robot.drive} drive works only offline; ROS and Gazebo take force or differential"
        )
