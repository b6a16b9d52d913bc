"""StructLTL's ten finite Warehouse formulas, in its own environment and beside its checkpoint.

comp-ltl train --robot benchmarks/warehouse_robot.yaml --out warehouse.safetensors
python -m benchmarks.warehouse PUBLIC PYTHON warehouse.safetensors

PYTHON is an interpreter that can run StructLTL (docs/benchmarks.md). For both sides, StructLTL's code
draws the layouts, moves the robot, picks things up, counts the steps and ends an episode.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import spot
import yaml

from benchmarks import published
from comp_ltl_ros import api
from comp_ltl_ros.mission.request import Request, read_mission
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.sim.placing import place_robot
from comp_ltl_ros.world.dynamics import State, brake

ROBOT = api.load_robot(Path(__file__).with_name("warehouse_robot.yaml"))
THINGS = ("vase", "crate")
ACTIONS = ("nothing", "pick_vase", "pick_crate", "drop_vase", "drop_crate")  # in the environment's order


class Server:
    """A process that runs `warehouse_server.py`."""

    def __init__(self, python, checkout):
        self._process = subprocess.Popen(
            [python, "-P", Path(__file__).with_name("warehouse_server.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(checkout / "src")},
        )

    def ask(self, *call):
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class EpisodeOverError(Exception):
    """Leaves the mission's loop when the environment ends the episode."""


class Warehouse(Simulator):
    """The environment in place of the built-in motion. An action takes a step of its own."""

    def __init__(self, server, arena, layout):
        super().__init__(arena, ROBOT, layout["pose"])
        self.steps, self.ending, self._server = 0, None, server

    def step(self, command, dt, action="nothing"):
        force, turn_rate = command or brake(ROBOT, self.state)
        shares = force / ROBOT.max_acceleration, turn_rate / ROBOT.max_turn_rate
        reply = self._server.ask("step", *map(float, shares), ACTIONS.index(action))
        self.time, self.steps, self.ending = self.time + dt, self.steps + 1, reply["ending"]
        self.state = State(
            *reply["state"], float(np.clip(turn_rate, -ROBOT.max_turn_rate, ROBOT.max_turn_rate))
        )
        if self.ending:
            raise EpisodeOverError
        return reply

    def perform(self, name, _labels):
        verb, thing = name.split("_")
        return self.step(None, 0.0, name)[thing] == (verb == "pick")


def arena_of(layout):
    """Only the robot's centre must stay on the floor. Things are picked up nearby, and dropped anywhere."""
    low, high = -ROBOT.radius, layout["world_size"] + ROBOT.radius
    boxes = {"region_a": "region_a", "region_b": "region_b", "door": "door_region"}
    regions = [
        {"name": name, "rectangle": [layout[key][i] for i in (0, 2, 1, 3)]} for name, key in boxes.items()
    ]
    actions = {}
    for thing in THINGS:
        regions += [
            {"labels": f"by_{thing}", "circle": [*at, layout["pickup_radius"]]} for at in layout[thing]
        ]
        actions[f"pick_{thing}"] = {"at": f"by_{thing}", "changes": {thing: 1}}
        actions[f"drop_{thing}"] = {"at": "true", "changes": {thing: -1}}
    counters = {thing: {"max": 1} for thing in THINGS}
    return api.parse_arena(
        {"bounds": [low, low, high, high], "regions": regions, "counters": counters, "actions": actions}
    )


def episode(server, planner, layout, formula, skills):
    """Return how an episode ends, and after how many steps."""
    follower, _ = place_robot(planner.roadmap, layout["pose"], skills=skills, device="cpu")
    world = Warehouse(server, planner.roadmap.arena, layout)
    try:
        mission = read_mission(planner, Request(formula))
        runner, _ = run_mission(planner, mission, follower, world, perform=world.perform)
    except EpisodeOverError:
        return world.ending, world.steps
    return f"gave up: {runner.error}" if runner.error else "false success", world.steps


def automaton_of(formula):
    """Return a deterministic automaton that accepts on the very step that settles the formula."""
    automaton = spot.translate(formula, "buchi", "deterministic")
    loops = {e.src for e in automaton.edges() if e.src == e.dst and e.cond == spot.buddy.bddtrue}
    for edge in automaton.edges():
        edge.acc = spot.mark_t([0] * (edge.dst in loops))
    automaton.prop_state_acc(False)
    return automaton.to_str("hoa", "t")


def report(name, episodes):
    """Print a row. Each episode is our ending and steps, and then the checkpoint's success and steps."""
    endings, steps, won, their_steps = map(np.array, zip(*episodes, strict=True))
    ours, both = endings == "success", (endings == "success") & won
    print(
        f"{name}: {dict(Counter(endings.tolist()))} in {steps[ours].mean():.0f} steps;",
        f"the checkpoint {won.sum()} of {len(won)} in {their_steps[won].mean():.0f};",
        f"where both succeed, {steps[both].sum() / their_steps[both].sum():.3f} of its steps",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("public", type=Path, help=published.FOLDER_HELP)
    parser.add_argument("python")
    parser.add_argument("skills", type=Path)
    parser.add_argument("--layouts", type=int, default=16, help="for each of the checkpoint's training seeds")
    parser.add_argument("--seeds", type=int, default=10, help="how many of those to use")
    parser.add_argument("--room", action="store_true", help="plan with room, and not with the margins alone")
    args = parser.parse_args()
    checkout = args.public.resolve() / "structltl"
    formulas = yaml.safe_load((checkout / "conf/formulas/warehouse/finite.yaml").read_text())
    server, episodes, violations = Server(args.python, checkout), {formula: [] for formula in formulas}, 0
    seeds = server.ask("load", {formula: automaton_of(formula) for formula in formulas}, args.layouts)
    for seed in range(min(seeds, args.seeds)):
        theirs = [server.ask("checkpoint", seed, number) for number in range(len(formulas))]
        violations += sum(result["violations"] for result in theirs)
        for index in range(args.layouts):
            planner = None
            for number, (formula, their) in enumerate(zip(formulas, theirs, strict=True)):
                layout = server.ask("reset", seed, number, index)
                assert layout["pose"][:2] == their["starts"][index], "the two sides have different layouts"
                planner = planner or api.prepare(arena_of(layout), ROBOT, detour=0, tight=not args.room)
                ending, steps = episode(server, planner, layout, formula, args.skills)
                episodes[formula].append(
                    (ending.partition(":")[0], steps, their["won"][index], their["steps"][index])
                )
                if ending != "success":
                    print(
                        f"seed {seed}, layout {index}, formula {number + 1}: {ending} at step {steps}",
                        flush=True,
                    )
        report(f"all, up to seed {seed}", [row for rows in episodes.values() for row in rows])
        print(f"the checkpoint's violations: {violations}", flush=True)
    for number, rows in enumerate(episodes.values(), 1):
        report(f"formula {number}", rows)


if __name__ == "__main__":
    main()
