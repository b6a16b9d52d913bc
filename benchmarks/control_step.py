"""The time of one control step with 8 candidate goals, on a small arena and on a large map.

python -m benchmarks.control_step
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from comp_ltl_ros.mission.follower import PERIOD, Follower, Order, Status
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

DRIVES = 40


def large_map(folder, random):
    """Write 1000 x 1700 cells of 3 cm with 450 ragged obstacles, centred on the origin."""
    grey = np.full((1000, 1700), 254, np.uint8)
    for row, column in random.integers((0, 0), (980, 1680), (450, 2)):
        height, width = random.integers(3, 20, 2)
        grey[row : row + height, column : column + width] *= random.random((height, width)) > 0.7
    Image.fromarray(grey).save(folder / "large.pgm")
    meta = "image: large.pgm\nresolution: 0.03\norigin: [-25.5, -15, 0]\nnegate: 0\n"
    (folder / "large.yaml").write_text(meta + "occupied_thresh: 0.65\nfree_thresh: 0.196\n")
    return {"map": "large.yaml"}


def measure(name, ground, folder, random):
    robot, centres = PRESETS["diff_drive"], 4 * np.exp(2j * np.pi * np.arange(12) / 12)
    regions = [{"labels": ["goal"], "circle": [float(at.real), float(at.imag), 0.6]} for at in centres]
    roadmap = build_roadmap(parse_arena({**ground, "regions": regions}, folder), robot)
    follower, seconds = Follower(roadmap, load_skills(robot, device="cpu")), []
    follower.warm_up()
    starts = random.uniform(-1, 1, (20 * DRIVES, 2))
    for x, y in starts[shapely.contains_xy(roadmap.free, *starts.T)][:DRIVES].tolist():
        simulator = Simulator(roadmap.arena, robot, (x, y, 0.0))
        follower.start([Order("goal")])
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
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("10 x 10 m", {"bounds": [-5, -5, 5, 5]}, folder, random)
        measure("1000 x 1700 cells", large_map(folder, random), folder, random)


if __name__ == "__main__":
    main()
