"""The generated world, as far as it can be checked without Gazebo."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import shapely

from comp_ltl_ros.sim.gazebo_world import world_sdf
from comp_ltl_ros.world.arena import load_arena, parse_arena
from comp_ltl_ros.world.robot import load_robot


def world_of(arena, robot="ball"):
    return ElementTree.fromstring(world_sdf(arena, load_robot(robot), arena.start_pose()))


def test_the_walls_are_all_that_is_not_floor():
    obstacles = [{"circle": [2, 2, 0.5]}, {"rectangle": [3, -1, 3.2, 2]}]
    arena = parse_arena({"bounds": [0, 0, 5, 4], "start": [1, 1], "obstacles": obstacles})
    solids = []
    for geometry in world_of(arena).iterfind(".//model[@name='walls']//collision/geometry"):
        shell, *holes = ([tuple(map(float, p.text.split())) for p in ring.iter("point")] for ring in geometry)
        solids.append(shapely.Polygon(shell, holes))
    open_floor = shapely.box(-0.1, -0.1, 5.1, 4.1).difference(shapely.union_all(solids))
    assert open_floor.hausdorff_distance(arena.floor) < 0.002


def test_regions_are_coloured_and_marked_but_not_solid():
    regions = [m for m in world_of(load_arena("paper_arena")).iter("model") if "region" in m.get("name")]
    assert [len(region.findall(".//collision")) for region in regions] == [0] * 6
    blue_box = next(region for region in regions if region.get("name").endswith("blue_box"))
    assert [shape[0].tag for shape in blue_box.iter("geometry")] == ["polyline", "box"]
    assert {colour.text for colour in blue_box.iter("diffuse")} == {"0 0 1 1"}


def test_gazebos_own_diff_drive_turns_the_wheels_within_the_robots_limits():
    robot = world_of(load_arena("paper_arena"), "diff_drive").find(".//model[@name='robot']")
    drive = {
        setting.tag: setting.text for setting in robot.find("plugin[@name='gz::sim::systems::DiffDrive']")
    }
    assert [drive["left_joint"], drive["right_joint"]] == [joint.get("name") for joint in robot.iter("joint")]
    assert drive["wheel_radius"] == robot.findtext("link[@name='left_wheel']/collision//radius")
    assert (drive["min_linear_acceleration"], drive["max_angular_velocity"]) == ("-1.5", "2.0")


def test_the_world_fetches_nothing():
    assert not world_of(load_arena("paper_arena"), "diff_drive").findall(".//uri")


@pytest.mark.parametrize(
    ("modules", "chosen"), [(["sim8", "transport13"], "13"), (["sim9", "transport14"], "14")]
)
def test_the_versioned_modules_of_harmonic_and_ionic_are_found(modules, chosen, tmp_path):
    (tmp_path / "gz").mkdir()
    for name in ["__init__", *modules]:
        (tmp_path / "gz" / f"{name}.py").touch()
    script = "from comp_ltl_ros.sim.gazebo_names import gz_module; print(gz_module('transport').__name__)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        == f"gz.transport{chosen}\n"
    )
