"""Missions and events that outlive their nodes, and the record as users read it."""

import math
import signal
from pathlib import Path

import pytest

from benchmarks.rig import ROOMS, Rig, write_parameters, write_yaml
from comp_ltl_ros.errors import Code, MissionError

ERRAND = "F(kitchen & F far) & G !pit & G(door_closed -> !doorway)"


@pytest.fixture(scope="module")
def running(rooms_file, tmp_path_factory):
    parameters = write_parameters(tmp_path_factory.mktemp("restarts") / "params.yaml", give_up=1)
    with Rig(rooms_file, simulator="builtin", params_file=parameters) as rig:
        yield rig


@pytest.fixture
def rig(running):
    running.revive()
    with running.another_client() as newcomer:
        running.until(lambda: newcomer.finds_planner(1))
    running.reset()
    return running


def drive_past_the_kitchen(rig):
    rig.client.set_event("door_closed", True)
    mission = rig.client.send(ERRAND)
    rig.until(lambda: rig.point[0] > 2.4)
    return mission


@pytest.mark.parametrize("victims", [("planner", "region_labeler"), ("policy_executor", "region_labeler")])
def test_a_mission_and_its_events_outlive_two_nodes(rig, victims):
    drive_past_the_kitchen(rig)
    rig.kill(*victims)
    rig.wait_for_rest()
    rested_at = rig.point
    assert rig.command("status", "--json")["phase"] == "paused"
    rig.revive()
    rig.run_for(0.5)
    status = rig.command("status", "--json")
    assert (status["phase"], status["formula"], "code" in status) == ("paused", ERRAND, False)
    assert math.dist(rig.point, rested_at) < 0.01

    assert rig.command("resume") == "resumed\n"
    status = rig.status_once("ended")
    assert (status["code"], status["word"][-1]) == ("OK", ["door_closed", "far"])
    assert rig.visited() == ["kitchen", "gap", "far"]
    entries = rig.command("history", str(status["id"]), "--json")["entries"]
    kinds = [entry["kind"] for entry in entries if entry["kind"] != "letter"]
    assert kinds[0] == "plan"
    assert kinds[-1] == "ending"
    assert kinds.index("paused") < kinds.index("resumed")
    assert [entry["time"] for entry in entries] == sorted(entry["time"] for entry in entries)


def test_a_violation_while_the_planner_is_down_is_found_when_it_is_back(rig):
    drive_past_the_kitchen(rig)
    rig.stack.processes["planner"].send_signal(signal.SIGINT)
    rig.until(lambda: rig.stack.processes["planner"].poll() is not None)
    rig.wait_for_rest()
    rested_at = rig.point
    rig.place(6.3, 0.8)
    rig.place(*rested_at)
    rig.revive()
    assert "VIOLATED" in rig.command("status")
    assert "the last one has ended" in rig.command("resume")


def test_a_robot_that_was_moved_while_nothing_watched_is_not_resumed(rig):
    drive_past_the_kitchen(rig)
    rig.kill("region_labeler", "policy_executor")
    rig.wait_for_rest()
    rig.place(7.4, 2.5)
    rig.revive()
    with pytest.raises(MissionError, match="letters may have been lost"):
        rig.client.resume()
    assert rig.client.status()["code"] == "NODE_LOST"
    assert rig.finish(rig.client.send("door_closed")).word == ({"door_closed"},)


def test_stop_ends_a_mission_that_has_outlived_its_goal(rig):
    mission = drive_past_the_kitchen(rig)
    rig.stack.processes["region_labeler"].send_signal(signal.SIGTERM)
    assert "comp-ltl resume" in rig.finish(mission, Code.SHUT_DOWN).message
    assert rig.client.stop() == 1
    assert rig.client.history()["missions"][-1]["code"] == "CANCELLED"
    rig.until(lambda: rig.stack.processes["region_labeler"].poll() is not None)


def test_a_labeler_that_has_lost_its_record_gets_the_events_from_the_planner(rig):
    rig.client.set_event("door_closed", True)
    rig.finish(rig.client.send("door_closed"))
    rig.kill("region_labeler")
    files = list(Path(rig.stack.home.name).rglob("labeler.*"))
    assert files
    for file in files:
        file.unlink()
    rig.revive()
    assert rig.finish(rig.client.send("door_closed")).word == ({"door_closed"},)


@pytest.mark.parametrize("name", ["region_labeler", "policy_executor"])
def test_a_node_whose_arena_has_another_inner_wall_is_refused(rig, name, tmp_path):
    walls = [*ROOMS["obstacles"], {"rectangle": [2.8, 1, 2.9, 2]}]
    other = write_yaml(tmp_path / "other.yaml", ROOMS | {"obstacles": walls})
    with rig.restarted_with(name, "-p", f"arena:={other}"):
        # Until the planner misses the old node it takes goals, so these must be ones that move nothing.
        rig.until(lambda: rig.client.send("true").wait().code is Code.BAD_INPUT)
        assert f"the planner and the {name} differ in their arena" in rig.client.send("F far").wait().message
        assert math.dist(rig.point, ROOMS["start"]) < 0.01


def test_an_executor_that_does_not_listen_for_the_lease_is_named(rig):
    with rig.restarted_with("policy_executor", "-r", "lease:=elsewhere"):
        rig.until(lambda: "does not listen on /lease" in rig.client.send("F kitchen").wait().message)
        assert math.dist(rig.point, ROOMS["start"]) < 0.01
