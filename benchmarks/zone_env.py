"""ZoneEnv, the benchmark of DeepLTL and GenZ-LTL, on MuJoCo's Point robot.

pip install mujoco==3.3.7 && pip install --no-deps safety-gymnasium
comp-ltl train --robot benchmarks/point_robot.yaml --out point.safetensors
python -m benchmarks.zone_env PUBLIC point.safetensors

PUBLIC holds checkouts of deep-ltl, for the layouts, and GenZ-LTL, for the formulas (docs/benchmarks.md).
The word is read here from MuJoCo's position at every step, and judged by Spot.
"""

import argparse
import math
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

import mujoco
import numpy as np
import spot

from benchmarks import oracle, published
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State, step
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot

ROBOT = load_robot(Path(__file__).with_name("point_robot.yaml"))
COLOURS = ("blue", "green", "yellow", "magenta")
ZONE_RADIUS, EDGE, STEP, MAX_STEPS = 0.4, 3.3, 0.02, 1000
STEPS_PER_COMMAND = 2
FULL_THRUST = 0.05  # the control value at which point.xml's motor saturates
TURN_RATE_PER_UNIT = 3.158  # rad/s


class Point:
    """The robot of safety-gymnasium's point.xml, in MuJoCo, on a controller that follows turn rates."""

    def __init__(self, layout):
        file = distribution("safety-gymnasium").locate_file("safety_gymnasium/assets/xmls/point.xml")
        self._model = mujoco.MjModel.from_xml_path(str(file))
        self._data = mujoco.MjData(self._model)
        self._data.qpos[:] = (*layout["agent"], layout["agent_rot"])
        self._wanted = State(0.0, 0.0, layout["agent_rot"])  # only its yaw and turn rate are used

    @property
    def position(self):
        """The point whose zones count."""
        return self._data.qpos[:2].tolist()

    @property
    def state(self):
        """The pose, and the velocity of the centre of mass."""
        (x, y, yaw), (vx, vy, spin) = self._data.qpos.tolist(), self._data.qvel.tolist()
        dx, dy = ROBOT.mass_offset * math.cos(yaw), ROBOT.mass_offset * math.sin(yaw)
        return State(x, y, yaw, vx - spin * dy, vy + spin * dx, self._wanted.turn_rate)

    def step(self, command):
        # The turning actuator has a dead band, so it is made to track the yaw that the commands add up to.
        self._wanted = step(ROBOT, self._wanted, command, STEP)
        turn_rate = (self._wanted.yaw - self._data.qpos[2]) / STEP
        self._data.ctrl[:] = FULL_THRUST * command[0] / ROBOT.max_acceleration, turn_rate / TURN_RATE_PER_UNIT
        mujoco.mj_step(self._model, self._data, round(STEP / self._model.opt.timestep))


def fresh_layout(random):
    """Place the robot and eight zones in the public layouts' square, as far apart as they are there."""
    while True:
        points = []
        for point in random.uniform(-1.95, 1.95, (200, 2)).tolist():
            if all(math.dist(point, other) > (1.1 if index else 0.95) for index, other in enumerate(points)):
                points.append(point)
        if len(points) >= 9:
            names = ["agent", *(f"{colour}_zone{index}" for colour in COLOURS for index in (0, 1))]
            return {"agent_rot": random.uniform(0, math.tau), **dict(zip(names, points, strict=False))}


def can_hold(automaton, word):
    """Say whether some continuation of a word is accepted."""
    letters = ["&".join(("" if colour in letter else "!") + colour for colour in COLOURS) for letter in word]
    return automaton.intersects(spot.parse_word(";".join([*letters, "cycle{1}"])).as_automaton())


def episode(layout, formula, endless, skills):
    """Return how an episode ends, and after how many steps."""
    zones = [(name.partition("_")[0], centre) for name, centre in layout.items() if "zone" in name]
    regions = [{"labels": [colour], "circle": [*centre, ZONE_RADIUS]} for colour, centre in zones]
    wall = EDGE + ROBOT.radius
    arena = parse_arena({"bounds": [-wall, -wall, wall, wall], "regions": regions})
    roadmap, point = build_roadmap(arena, ROBOT), Point(layout)
    try:
        plan = Planner(roadmap, detour=0).plan(formula, point.state[:2])
    except NoPlanError:
        return "refused", 0
    follower, word = (
        Follower(roadmap, SkillController(skills, roadmap.robot), period=STEPS_PER_COMMAND * STEP),
        [frozenset()],
    )
    follower.start(plan.prefix, plan.cycle, laps=0)
    right, wrong = oracle.automaton_of(formula), oracle.automaton_of(f"!({formula})")
    for count in range(MAX_STEPS):
        if count % STEPS_PER_COMMAND == 0:
            command = follower.step(count * STEP, point.state)
        point.step(command)
        position = point.position
        letter = frozenset(colour for colour, centre in zones if math.dist(centre, position) <= ZONE_RADIUS)
        if max(map(abs, position)) >= EDGE:
            return "violation", count + 1
        if letter != word[-1]:
            word.append(letter)
            if not can_hold(right, word):
                return "violation", count + 1
            if not can_hold(wrong, word):
                return "success", count + 1
    if endless and plan.cycle:
        lap = word[-len(plan.cycle) :]
        kept_up = follower.status is Status.DRIVING and word[-2 * len(lap) :] == 2 * lap
        return "success" if kept_up and oracle.satisfies(formula, word, lap) else "timeout", MAX_STEPS
    return "success" if endless and oracle.satisfies(formula, word, word[-1:]) else "timeout", MAX_STEPS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("public", type=Path, help=published.FOLDER_HELP)
    parser.add_argument("skills", type=Path)
    parser.add_argument(
        "--fresh", type=int, default=0, help="use that many new layouts in place of the public ones"
    )
    args = parser.parse_args()
    random, skills = np.random.default_rng(0), load_skills(ROBOT, args.skills, "cpu")
    layouts = [fresh_layout(random) for _ in range(args.fresh)] or published.zone_layouts(args.public)
    for family, formulas in published.zone_formulas(args.public).items():
        for formula in formulas:
            results = [episode(layout, formula, family == "infinite", skills) for layout in layouts]
            steps = np.mean([steps for ending, steps in results if ending == "success"] or [math.nan])
            print(
                family,
                dict(Counter(ending for ending, _ in results)),
                f"{steps:.0f} steps",
                formula,
                flush=True,
            )


if __name__ == "__main__":
    main()
