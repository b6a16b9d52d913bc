"""Makes the controller that the parameter `executor` names. Only that one's libraries are imported."""

from typing import TYPE_CHECKING

from comp_ltl_ros.control.controller import Controller
from comp_ltl_ros.control.remote import RemoteController
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.parameters import parameter

if TYPE_CHECKING:
    from comp_ltl_ros.nodes.nav2_link import Nav2Link


def chosen_controller(node: ArenaNode) -> tuple[Controller, "Nav2Link | None"]:
    """Return the controller, and the link to Nav2 if it uses one."""
    executor, robot = parameter(node, "executor"), node.robot
    if executor == "none":
        raise InputError("the executor is none, so this node has nothing to do; do not start it")
    if executor == "skills":
        from comp_ltl_ros.skills.controller import SkillController
        from comp_ltl_ros.skills.skill import load_skills

        skills = load_skills(robot, parameter(node, "skills") or None, parameter(node, "device"))
        return SkillController(skills, robot), None
    if robot.drive != "differential":
        raise InputError(f"Nav2 commands speeds, so it needs a differential drive, not a {robot.drive} drive")
    from comp_ltl_ros.nodes.nav2_link import Nav2Link

    link = Nav2Link(node)
    return RemoteController(robot, link), link
