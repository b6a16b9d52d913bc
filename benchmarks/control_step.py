"""The time of one control step with 8 candidate goals, on a small arena and on a large map.

python -m benchmarks.control_step [--device cuda]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
import yaml

from benchmarks.large_map import write_large_map
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

DRIVES = 40


def measure(name, ground, folder, random, device):
    """Drive from near the arena's start to any of twelve goals around it."""
    robot, middle = PRESETS["diff_drive"], ground["start"]
    centres = complex(*middle) + 3 * np.exp(2j * np.pi * np.arange(12) / 12)
    regions = [{"labels": ["goal"], "circle": [float(at.real), float(at.imag), 0.6]} for at in centres]
    roadmap = build_roadmap(parse_arena({**ground, "regions": regions}, folder), robot)
    follower, seconds = Follower(roadmap, SkillController(load_skills(robot, device=device), robot)), []
    follower.warm_up()
    starts = middle + random.uniform(-1, 1, (20 * DRIVES, 2))
    for x, y in starts[shapely.contains_xy(roadmap.free, *starts.T)][:DRIVES].tolist():
        simulator = Simulator(roadmap.arena, robot, (x, y, 0.0))
        follower.start([TaskLeg("goal")])
        while follower.status is Status.DRIVING:
            began = time.perf_counter()
            command = follower.step(simulator.time, simulator.state)
            taken = time.perf_counter() - began
            seconds += [taken] * (len(follower.candidates) == 8)
            simulator.step(command, PERIOD)
    median, high = np.percentile(seconds, (50, 95)) * 1000
    print(
        f"{name}: {median:.2f} ms at the median, {high:.2f} ms at the 95th percentile, {len(seconds)} steps"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    device, random = parser.parse_args().device, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("10 x 10 m", {"bounds": [-5, -5, 5, 5], "start": [0, 0]}, folder, random, device)
        large = yaml.safe_load(write_large_map(folder).read_text())
        measure("1000 x 1700 cells", large, folder, random, device)


if __name__ == "__main__":
    main()
