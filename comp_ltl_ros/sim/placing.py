"""Puts a simulated robot, driven by its skills, at its start."""

from collections.abc import Sequence
from pathlib import Path

import shapely

from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.logic.graded import BOOLEAN, TaskSet
from comp_ltl_ros.mission.request import check_battery
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import Arena, load_arena
from comp_ltl_ros.world.roadmap import Roadmap, check_start
from comp_ltl_ros.world.shapes import Area


def place_robot(
    roadmap: Roadmap,
    start: Sequence[float] | None = None,
    *,
    world: Arena | str | Path | None = None,
    unmapped: Sequence[Area] = (),
    disturbance: Disturbance = UNDISTURBED,
    battery: float = 1.0,
    seed: int = 0,
    skills: str | Path | None = None,
    device: str = "auto",
    tasks: TaskSet = BOOLEAN,
) -> tuple[Follower, Simulator]:
    """`world` is the arena to simulate, if that is not the one planned in."""
    robot, pose = roadmap.robot, roadmap.start_pose(start)
    simulated = world if isinstance(world, Arena) else load_arena(world) if world else roadmap.arena
    check_battery(robot, battery)
    check_start(simulated, robot, pose)
    if shapely.dwithin(list(unmapped), shapely.points(pose[:2]), robot.radius).any():
        raise InputError("an --unmapped box stands where the robot is to start")
    simulator = Simulator(
        simulated, robot, pose, disturbance=disturbance, unmapped=unmapped, seed=seed, battery=battery
    )
    controller = SkillController(load_skills(robot, Path(skills) if skills else None, device), robot)
    return Follower(roadmap, controller, tasks=tasks), simulator
