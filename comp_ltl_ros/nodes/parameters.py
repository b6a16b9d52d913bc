"""The parameters of all nodes, described and checked in one place. They are read once, at the start."""

import math
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.mission.definition import PATIENCE
from comp_ltl_ros.planning.planner import DEFAULT_DETOUR
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN


@dataclass(frozen=True)
class Parameter:
    default: Any  # also gives the type
    description: str
    choices: tuple[str, ...] = ()
    least: float = 0.0
    most: float = math.inf


UNSET = math.nan
PARAMETERS = {
    "arena": Parameter("", "The arena file, or the name of a shipped example."),
    "robot": Parameter("", "A robot file, or the name of a shipped robot."),
    "margin": Parameter(DEFAULT_MARGIN, "Metres kept from solids and from regions that are not entered."),
    "tight": Parameter(False, "Whether to plan the shortest routes that the margin alone allows."),
    "simulated": Parameter(False, "Whether the robot is known not to be real."),
    "pose_source": Parameter(
        "auto",
        "Where the pose comes from; auto: tf, unless the odometry is in the arena's frame.",
        ("auto", "odometry", "tf", "model_states"),
    ),
    "localiser_topic": Parameter("amcl_pose", "The localiser's PoseWithCovarianceStamped."),
    "model_name": Parameter("robot", "The robot's name in model_states."),
    "timeout": Parameter(0.2, "Seconds without a pose or a node after which the robot brakes.", least=0.01),
    "give_up": Parameter(2.0, "Seconds that a fault may last before it ends the goal."),
    "startup_time": Parameter(30.0, "Seconds from its start in which the planner waits for the other nodes."),
    "state_dir": Parameter("", "The folder of the record; empty for one under ROS_HOME."),
    "executor": Parameter("skills", "What drives the robot.", ("skills", "nav2", "none")),
    "controller_id": Parameter("", "Which of Nav2's controllers drives; empty if it has only one."),
    "goal_checker_id": Parameter("", "Which of Nav2's goal checkers it uses; empty if it has only one."),
    "progress_checker_id": Parameter("", "The same for its progress checkers."),
    "detour": Parameter(DEFAULT_DETOUR, "Metres that a plan may add to enter one region fewer."),
    "abstraction": Parameter("cells", "The transition system planned on.", ("cells", "pruned")),
    "patience": Parameter(PATIENCE, "Seconds to wait for an event before the goal fails; .inf for ever."),
    "action_grace": Parameter(60.0, "Seconds beyond twice its own after which an action is cancelled."),
    "battery_timeout": Parameter(30.0, "Seconds without a battery level that are a fault.", least=0.01),
    "skills": Parameter("", "A file from comp-ltl train; empty for the shipped skills."),
    "tasks": Parameter("", "A file of graded tasks, whose names execute_skills then accepts."),
    "device": Parameter("auto", "Where the skills run.", ("auto", "cpu", "cuda")),
    "enable_stamped_cmd_vel": Parameter(
        "auto", "Whether cmd_vel is a TwistStamped; auto: if the base takes that.", ("auto", "true", "false")
    ),
    "scan_timeout": Parameter(0.25, "Seconds without a scan after which the robot brakes.", least=0.01),
    "laser_x": Parameter(UNSET, "Metres by which the laser is ahead of the robot's centre.", least=-math.inf),
    "laser_y": Parameter(UNSET, "Metres by which it is to the left.", least=-math.inf),
    "laser_yaw": Parameter(UNSET, "Radians by which it is turned to the left.", least=-math.inf),
    "simulator": Parameter("gazebo", "The simulator.", ("gazebo", "builtin")),
    "world": Parameter("", "The arena file whose walls are simulated; empty for the nodes' arena."),
    "simulate_actions": Parameter(True, "Whether the simulator serves perform, by waiting."),
    "battery": Parameter(1.0, "The fraction of the simulated battery that is full at the start.", most=1.0),
    "laser": Parameter("auto", "Whether to simulate one; auto: on wheels only.", ("auto", "true", "false")),
    "gui": Parameter(False, "Whether to open Gazebo's window."),
    "speed": Parameter(1.0, "Simulated seconds a second.", least=0.01),
    "pose_noise": Parameter(0.0, "Standard deviation of each simulated pose, in metres and radians."),
    "pose_drift": Parameter(0.0, "Standard deviation in metres of an error of position that wanders slowly."),
    "pose_jump": Parameter(0.0, "The most metres by which a correction moves the reported position at once."),
    "odometry_error": Parameter(
        0.0, "The fraction by which reported speeds are too high. It also adds noise."
    ),
    "delay": Parameter(0.0, "Simulated seconds before a command takes effect."),
    "report_covariance": Parameter(False, "Whether the odometry says how large its noise and drift are."),
    "seed": Parameter(0, "The seed of the simulated errors."),
    "publish_tf": Parameter(False, "Whether the simulator also puts the pose on /tf."),
    "stamp_sim_time": Parameter(True, "Whether the simulator stamps its messages with simulated time."),
}
KINDS = {bool: "true or false", float: "a number", int: "a whole number", str: "text"}


def parameter(node: Node, name: str) -> Any:
    """Declare a parameter on first use and return its value, or raise InputError with what is wrong."""
    known = PARAMETERS[name]
    if not node.has_parameter(name):
        descriptor = ParameterDescriptor(
            description=known.description,
            additional_constraints=", ".join(known.choices),
            read_only=True,
            dynamic_typing=True,  # or rclpy would refuse `detour: 5` for lacking a decimal point
        )
        node.declare_parameter(name, known.default, descriptor)
    value, kind = node.get_parameter(name).value, type(known.default)
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is bool and str(value).lower() in known.choices:
        value = str(value).lower()
    if type(value) is not kind:
        raise InputError(f"the parameter {name} must be {KINDS[kind]}, not {value!r}")
    if known.choices and value not in known.choices:
        raise InputError(f"the parameter {name} must be one of {', '.join(known.choices)}, not {value!r}")
    if known.default is UNSET and math.isnan(value):
        return value
    if kind in (float, int) and not (known.least <= value and (math.isfinite(value) or name == "patience")):
        least = f" of at least {known.least:g}" if math.isfinite(known.least) else ""
        raise InputError(f"the parameter {name} must be a finite number{least}, not {value:g}")
    if kind is float and value > known.most:
        raise InputError(f"the parameter {name} must be at most {known.most:g}, not {value:g}")
    return value
