"""Goals, events and commands, through the three nodes and the built-in simulator."""

import json
import random
import signal
import subprocess

import pytest
import shapely
from nav_msgs.msg import Path
from rcl_interfaces.msg import Log
from rclpy.action import ActionClient
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from benchmarks.rig import HUNG, Rig
from comp_ltl_interfaces.action import ExecuteLtl, ExecuteSkills
from comp_ltl_interfaces.msg import Labels
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import LATCHED

PATROL = "GF pickup & GF dropoff"
THROUGH_DOOR = "F(kitchen & F bedroom) & G(door_closed -> !doorway)"
RECHARGING = (
    "GF pickup & GF dropoff & G(low_battery -> (pickup U (!pickup U dock)))"
    " & G((low_battery & dock) -> (dock W !low_battery))"
)


@pytest.fixture(scope="module")
def running(rooms_file):
    with Rig(rooms_file, simulator="builtin", speed=3) as rig:
        rig.revive()
        yield rig


@pytest.fixture
def rig(running):
    running.reset()
    return running


def start_command(rig, *arguments):
    return subprocess.Popen(
        ["comp-ltl", *arguments, "--json"], env=rig.stack.environment, stdout=subprocess.PIPE
    )


def finish_command(rig, process):
    rig.until(lambda: process.poll() is not None)
    answer = json.loads(process.communicate(timeout=HUNG)[0])
    assert answer["status"] == process.returncode
    return answer


def command(rig, *arguments):
    return finish_command(rig, start_command(rig, *arguments))


def test_the_action_names_every_error_code():
    assert {code: getattr(ExecuteLtl.Result, code.name if code else "NONE") for code in Code} == {
        c: c for c in Code
    }


def test_a_mission_is_driven_and_then_the_commands_stop(rig):
    mission, feedback = rig.client.send("F(bedroom & F far) & G !pit"), []
    outcome = mission.wait(feedback.append)
    assert outcome.code is Code.OK
    assert rig.visited() == ["doorway", "bedroom", "far"]
    assert [set(letter) for letter in outcome.word if letter] == [{"doorway"}, {"bedroom"}, {"far"}]
    assert rig.speed < 0.01
    driving = [progress for progress in feedback if progress.phase == "driving"]
    assert driving[0].distance_left == pytest.approx(outcome.plan.length, abs=0.5)
    assert (driving[-1].skill, driving[-1].distance_left) == ("far", 0)
    rig.run_for(1)
    rig.commands.clear()
    rig.run_for(1)
    assert not rig.commands


@pytest.mark.parametrize(
    ("formula", "code", "cause"),
    [
        ("F kitchn", Code.UNKNOWN_NAME, "kitchen"),
        ("F (kitchen", Code.BAD_FORMULA, "column"),
        ("", Code.BAD_FORMULA, ""),
        ("F far & G !doorway & G !gap", Code.NO_PLAN, "far"),
        ("F pit & G !pit", Code.NO_PLAN, "contradicts"),
        ("X " * 30_000 + "pit", Code.LIMIT, "limit"),
    ],
    ids=["name", "syntax", "empty", "cut off", "contradiction", "limit"],
)
def test_a_bad_goal_ends_with_its_cause_and_moves_nothing(rig, formula, code, cause):
    assert cause in rig.finish(rig.client.send(formula), code).message
    rig.run_for(0.2)
    assert not rig.commands


def test_only_a_goal_with_a_plan_takes_over(rig):
    patrol = rig.send_and_speed_up(PATROL)
    rig.finish(rig.client.send("F nowhere"), Code.UNKNOWN_NAME)
    rig.finish(rig.client.send("F pit & G !pit"), Code.NO_PLAN)
    assert rig.finish(rig.client.send("F far", plan_only=True)).plan.length > 5
    rig.until(lambda: patrol.outcome or patrol.progress.lap >= 1)
    newcomer = rig.client.send("F dock")
    assert rig.finish(patrol, Code.PREEMPTED).replans == 0
    rig.finish(newcomer)
    assert rig.visited()[-1] == "dock"


def test_a_plan_only_goal_is_logged_as_a_plan(rig):
    lines = []
    feed = rig.node.create_subscription(Log, "/rosout", lambda line: lines.append(line.msg), 100)
    rig.until(lambda: rig.finish(rig.client.send("F far", plan_only=True)) and len(lines) > 1)
    rig.node.destroy_subscription(feed)
    assert lines[-1] == "plan only: planned F far"


def test_cancel_brings_the_robot_to_rest(rig):
    mission = rig.send_and_speed_up("F far")
    mission.cancel()
    rig.finish(mission, Code.CANCELLED)
    rig.wait_for_rest()
    assert rig.point[0] < 3.7


def test_a_goal_is_cancelled_while_it_is_translated(rig):
    names = ["kitchen", "doorway", "gap", "bedroom", "pit", "far", "pickup", "dropoff", "dock"]
    hard = "G(" + " | ".join(f"({name} & {'X' * (8 + n)} !{name})" for n, name in enumerate(names)) + ")"
    mission = rig.client.send(hard)
    rig.until(lambda: mission.progress or mission.outcome)
    mission.cancel()
    rig.finish(mission, Code.CANCELLED)
    rig.finish(rig.client.send("F kitchen"))


def test_every_goal_of_a_burst_ends(rig):
    chance, missions = random.Random(0), []
    for _ in range(30):
        missions.append(rig.client.send(chance.choice([PATROL, "F far", "F nowhere"])))
        if chance.random() < 0.4:
            chance.choice(missions).cancel()
    rig.finish(rig.client.send("F kitchen"))
    rig.until(lambda: all(mission.outcome for mission in missions))
    assert {mission.outcome.code for mission in missions} == {
        Code.CANCELLED,
        Code.PREEMPTED,
        Code.UNKNOWN_NAME,
    }


def test_a_door_that_closes_midway_is_driven_round(rig):
    mission = rig.client.send(THROUGH_DOOR)
    rig.until(lambda: rig.point[0] > 2.1)
    rig.client.set_event("door_closed", True)
    assert rig.finish(mission).replans >= 1
    assert rig.visited() == ["kitchen", "gap", "bedroom"]


def test_with_no_other_way_the_robot_waits_for_the_door(rig):
    mission = rig.client.send(THROUGH_DOOR + " & G !gap")
    rig.until(lambda: rig.point[0] > 2.1)
    rig.client.set_event("door_closed", True)
    rig.until(lambda: mission.outcome or mission.progress.phase == "waiting")
    assert mission.progress.waits_for == ["door_closed"]
    assert command(rig, "event", "door_closed", "off")["status"] == 0
    rig.finish(mission)
    assert rig.visited() == ["kitchen", "doorway", "bedroom"]


def test_a_patrol_docks_while_the_battery_is_low(rig):
    mission = rig.client.send(RECHARGING, laps=2)
    rig.until(lambda: "dropoff" in rig.visited())
    rig.client.set_event("low_battery", True)
    rig.until(lambda: mission.outcome or mission.progress.phase == "waiting")
    rig.run_for(1)
    docked = len(rig.visited())
    assert (rig.visited()[-1], rig.speed < 0.01) == ("dock", True)
    rig.client.set_event("low_battery", False)
    rig.finish(mission)
    assert set(rig.visited()[docked:]) == {"pickup", "dropoff"}


def test_a_push_is_replanned_from_and_keeps_the_progress(rig):
    mission = rig.client.send("F(kitchen & F bedroom)")
    rig.until(lambda: rig.point[0] > 2.1)
    rig.place(3, 3.4)
    assert rig.finish(mission).replans >= 1
    assert rig.visited().count("kitchen") == 1
    assert rig.visited()[-1] == "bedroom"


def test_a_jump_into_a_keepout_ends_the_goal_and_a_new_one_drives_out(rig):
    mission = rig.send_and_speed_up("F far & G !pickup")
    rig.place(0.7, 2)
    assert rig.finish(mission, Code.VIOLATED).word[-1] == {"pickup"}
    rig.finish(rig.client.send("pickup U G !pickup"))
    assert not rig.arena.regions[6].area.intersects(shapely.Point(rig.point))


def test_pause_and_resume_keep_the_progress(rig):
    mission = rig.client.send("F(kitchen & F bedroom)")
    rig.until(lambda: rig.point[0] > 2.1)
    rig.client.pause()
    rig.wait_for_rest()
    stopped = rig.point
    rig.run_for(1)
    assert (mission.progress.phase, rig.point) == ("paused", pytest.approx(stopped, abs=0.01))
    assert command(rig, "resume")["status"] == 0
    rig.finish(mission)
    assert rig.visited() == ["kitchen", "doorway", "bedroom"]


def test_send_writes_a_trace_and_a_picture(rig, tmp_path):
    answer = command(
        rig, "send", "F kitchen", "--trace", tmp_path / "run.csv", "--plot", tmp_path / "run.png"
    )
    assert (answer["status"], answer["formula"], answer["skills"]) == (0, "F kitchen", ["kitchen"])
    header, *_, last = (tmp_path / "run.csv").read_text().splitlines()
    assert header == "t,x,y,yaw,door_closed,low_battery,sensed_x,sensed_y"
    assert [float(value) for value in last.split(",")[1:3]] == pytest.approx(rig.point, abs=0.01)
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["send", "F kitchn"], 2), (["send", "F pit & G !pit"], 3), (["event", "dor", "on"], 2), (["pause"], 1)],
)
def test_commands_give_their_exit_status(rig, arguments, status):
    assert command(rig, *arguments)["status"] == status


def test_ctrl_c_cancels_what_send_sent(rig):
    sender = start_command(rig, "send", PATROL)
    rig.until(lambda: rig.speed > 0.3)
    sender.send_signal(signal.SIGINT)
    assert finish_command(rig, sender)["code"] == "CANCELLED"
    assert rig.client.stop() == 0


def test_stop_ends_a_patrol_whose_client_is_gone(rig):
    with start_command(rig, "send", PATROL) as sender:
        rig.until(lambda: rig.speed > 0.3)
        sender.kill()
    assert command(rig, "stop")["message"] == "cancelled"
    rig.wait_for_rest()
    assert rig.client.stop() == 0


def test_the_executor_drives_task_expressions_without_the_planner(rig):
    action = ActionClient(rig.node, ExecuteSkills, "execute_skills")
    rig.until(action.server_is_ready)

    def execute(**fields):
        handle = rig.client.answer(action.send_goal_async(ExecuteSkills.Goal(**fields)), "executor")
        result = handle.get_result_async()
        rig.until(result.done)
        return Code(result.result().result.error_code)

    assert execute(tasks=["kitchn"]) is Code.UNKNOWN_NAME
    assert execute(tasks=["dock"], cycle_size=2) is Code.BAD_INPUT
    assert execute(tasks=["dock"], roadmap="another") is Code.BAD_INPUT
    assert not rig.commands
    assert execute(tasks=["(dock | kitchen) & !kitchen"]) is Code.OK
    assert rig.visited() == ["dock"]
    action.destroy()


def test_the_labeler_is_asked_for_attention_only_during_a_goal(rig):
    wanted = []
    feed = rig.node.create_subscription(Bool, "attention", lambda flag: wanted.append(flag.data), LATCHED)
    rig.until(lambda: wanted)
    rig.finish(rig.client.send("F kitchen"))
    rig.until(lambda: len(wanted) == 3)
    rig.node.destroy_subscription(feed)
    assert wanted == [False, True, False]


def test_latecomers_get_the_labels_the_markers_and_the_plan(rig):
    outcome, heard = rig.finish(rig.client.send("F far", plan_only=True)), {}
    for kind, topic in [(Labels, "labels"), (MarkerArray, "arena_markers"), (Path, "plan")]:
        rig.node.create_subscription(
            kind, topic, lambda message, t=topic: heard.update({t: message}), LATCHED
        )
    rig.until(lambda: len(heard) == 3)
    assert heard["labels"].labels == []
    assert {marker.text for marker in heard["arena_markers"].markers} == {
        "",
        *(r.name for r in rig.arena.regions),
    }
    end = heard["plan"].poses[-1].pose.position
    assert [end.x, end.y] == outcome.plan.legs[-1].route[-1].tolist()
