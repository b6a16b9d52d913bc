"""Launch arguments and namespaces."""

import subprocess
import sys

import pytest

from benchmarks.rig import HUNG, ROOMS, Rig, write_parameters, write_yaml
from tools import launch_reader
from tools.launch_reader import LaunchError, read_launch


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nothing.xml"], "arena.launch.xml, robot.launch.xml"),
        (["robot.launch.xml", "arena:=paper_arena"], "robot:= is required"),
        (["arena.launch.xml", "arean:=x"], "no argument arean"),
        (["arena.launch.xml", "gui"], "NAME:=VALUE"),
        (["arena.launch.xml", "speed:=fast"], "speed must be a number"),
        (["arena.launch.xml", "params_file:=nothing.yaml"], "no parameter file nothing.yaml"),
    ],
)
def test_a_bad_launch_line_is_refused_with_its_cause(words, cause):
    with pytest.raises(LaunchError, match=cause):
        read_launch(words)


def test_a_simulated_launch_keeps_discovery_on_loopback(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")  # as sourcing ROS 2 sets it
    monkeypatch.delenv("GZ_IP", raising=False)
    settings = [command.environment for command in read_launch(["arena.launch.xml"])]
    assert [(s["ROS_AUTOMATIC_DISCOVERY_RANGE"], s["GZ_IP"]) for s in settings] == [
        ("LOCALHOST", "127.0.0.1")
    ] * 4


def test_a_bad_arena_or_parameter_ends_the_launch_with_status_2(tmp_path):
    arena = write_yaml(tmp_path / "bad.yaml", ROOMS | {"regions": [{"name": "a", "circle": [1, 1, -1]}]})
    parameters = write_parameters(tmp_path / "params.yaml", pose_source="gps")
    for argument, cause in [
        (f"arena:={arena}", "radius"),
        (f"params_file:={parameters}", "odometry, tf, model"),
    ]:
        command = [sys.executable, launch_reader.__file__, "arena.launch.xml", "simulator:=builtin", argument]
        launch = subprocess.run(command, capture_output=True, text=True, timeout=HUNG)
        assert (launch.returncode, cause in launch.stderr, "Traceback" in launch.stderr) == (2, True, False)


def test_two_namespaced_robots_run_side_by_side(rooms_file):
    options = {"simulator": "builtin", "speed": 1.5}
    with (
        Rig(rooms_file, namespace="one", **options) as one,
        Rig(rooms_file, namespace="fleet/two", robot="diff_drive", domain=one.stack.domain, **options) as two,
    ):
        one.revive()
        two.revive()
        first, second = one.client.send("F kitchen"), two.client.send("F pickup")
        one.finish(first)
        two.finish(second)
        assert (one.visited(), two.visited()) == (["kitchen"], ["pickup"])
