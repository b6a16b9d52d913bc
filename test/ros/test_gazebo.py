"""Missions through the three nodes, with Gazebo's physics moving the robot."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.rig import HUNG, ROOMS, Rig, write_yaml
from comp_ltl_ros.errors import Code
from comp_ltl_ros.world.arena import load_arena

pytestmark = pytest.mark.gazebo
ROOT = Path(__file__).parents[2]


def processes_marked(mark):
    """Return the command lines of the live processes that inherited this environment variable."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (folder / "environ").read_bytes():
                found.append((folder / "cmdline").read_text())
        except OSError:  # it has ended, or is another user's
            continue
    return found


def test_the_demo_succeeds_draws_its_picture_and_leaves_no_process(tmp_path):
    environment = os.environ | {"MARK": str(tmp_path), "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [sys.executable, "-m", "tools.demo", "speed:=2"]
    demo = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=2 * HUNG
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "(gazebo)" in demo.stdout
    assert "word: _ blue+box _ purple+sphere\n" in demo.stdout
    assert Image.open(tmp_path / "demo.png").width > 500
    assert processes_marked(f"MARK={tmp_path}") == []


def test_a_mission_a_patrol_and_the_death_of_the_executor_and_the_bridge(rooms_file, monkeypatch, tmp_path):
    monkeypatch.setenv("MARK", str(tmp_path))
    with Rig(rooms_file, speed=2) as rig:
        rig.revive()
        rig.finish(rig.client.send("F(kitchen & F far) & G !pit & G !bedroom"))
        assert rig.visited() == ["kitchen", "doorway", "far"]
        assert (rig.clearance() > 0.2, rig.speed < 0.01) == (True, True)

        rig.reset()
        rig.finish(rig.client.send("GF pickup & GF dropoff & G !kitchen", laps=2))
        assert set(rig.visited()) == {"pickup", "dropoff"}
        assert min(map(rig.visited().count, ["pickup", "dropoff"])) >= 2

        rig.reset()
        mission = rig.send_and_speed_up("F far")
        rig.stack.processes["policy_executor"].send_signal(signal.SIGKILL)
        rig.finish(mission, Code.NODE_LOST)
        rig.wait_for_rest()
        assert rig.point[0] < 3.7

        def servers():
            return [line for line in processes_marked(f"MARK={tmp_path}") if "arena.sdf" in line]

        assert servers()
        rig.stack.processes["simulator"].send_signal(signal.SIGKILL)
        rig.until(lambda: not servers())


def test_a_differential_drive_on_a_map_goes_round_what_only_its_laser_sees(tmp_path):
    grey = np.full((80, 160), 254, np.uint8)
    grey[24:52, 78:82] = 0  # the wall of ROOMS
    Image.fromarray(grey).save(tmp_path / "map.pgm")
    sheet = {
        "image": "map.pgm",
        "resolution": 0.05,
        "origin": [0, 0, 0],
        "free_thresh": 0.2,
        "occupied_thresh": 0.65,
    }
    write_yaml(tmp_path / "map.yaml", sheet | {"negate": 0})
    arena = {"map": "map.yaml", "start": [2.2, 0.8], "regions": ROOMS["regions"]}
    world = write_yaml(tmp_path / "world.yaml", arena | {"obstacles": [{"rectangle": [3.5, 0, 3.9, 1.5]}]})
    with Rig(write_yaml(tmp_path / "arena.yaml", arena), world=world, robot="diff_drive", speed=1.5) as rig:
        rig.revive()
        outcome = rig.finish(rig.client.send("F bedroom"))
        assert {"doorway"} in [leg.letter for leg in outcome.plan.legs]
        assert rig.visited() == ["gap", "bedroom"]
        assert rig.clearance(load_arena(world).floor) > 0.2


def test_gazebo_accepts_the_world_of_an_arena_with_odd_names(tmp_path):
    regions = [{"name": "ward <3> & küche::$x", "labels": ["red", "box"], "circle": [1, 1, 0.5]}]
    arena = write_yaml(tmp_path / "arena.yaml", ROOMS | {"regions": regions})
    command = ["comp-ltl", "world", arena, "--robot", "diff_drive", "--out", tmp_path / "world.sdf", "--json"]
    assert json.loads(subprocess.check_output(command))["status"] == 0
    assert "Valid." in subprocess.check_output(["gz", "sdf", "--check", tmp_path / "world.sdf"], text=True)
