"""The shipped skills, the follower and the guard, in the built-in simulator."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch

from benchmarks import missions, oracle
from comp_ltl_ros.cli.main import main
from comp_ltl_ros.control.arrival import Arrival, ArrivalChecker
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.corridor import lay_corridor
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.guard import Guard, Hazards
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.control.terrain import Terrain
from comp_ltl_ros.errors import Code, NoPlanError
from comp_ltl_ros.logic import algebra
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission, run_task
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import Skills, load_skills
from comp_ltl_ros.world.arena import load_arena, parse_arena
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS, Robot

BALL, DIFF_DRIVE = PRESETS["ball"], PRESETS["diff_drive"]
both_robots = pytest.mark.parametrize("robot", PRESETS.values(), ids=PRESETS)
ROUGH = Disturbance(pose_noise=0.02, delay=0.1, dynamics_error=0.2)


def arena_of(obstacles=(), bounds=(-4, -3, 4, 3), **regions):
    return {
        "bounds": list(bounds),
        "obstacles": [{"rectangle": box} for box in obstacles],
        "regions": [{"labels": [name], "rectangle": box} for name, box in regions.items()],
    }


GAP = arena_of([[0, -3, 0.2, 0.7], [0, 1.3, 0.2, 3]], a=[3, -2, 3.5, -1.5], lava=[1, -1, 2, 2])


def drive(content, formula, robot, start=(-3, -2, 0), *, margin=0.05, skills=None, guarded=True, **world):
    planner = Planner(build_roadmap(parse_arena(content), robot, margin))
    follower = Follower(
        planner.roadmap, SkillController(skills or load_skills(robot), robot), guarded=guarded
    )
    simulator = Simulator(planner.roadmap.arena, robot, start, **world)
    runner, trace = run_mission(
        planner, planner.read(formula), follower, simulator, laser="unmapped" in world
    )
    assert simulator.state.speed < STOPPED_SPEED
    return runner, trace


def word_of(content, trace):
    """Read the word from the true poses, without the product's cells or labeler."""
    return oracle.drive(content, [trace.points])[0]


def distance(trace, box):
    return shapely.LineString(trace.points).distance(shapely.box(*box))


def letter_reached(roadmap, task, state):
    simulator = Simulator(roadmap.arena, roadmap.robot, state[:3])
    simulator.state = state
    error, trace = run_task(
        task, Follower(roadmap, SkillController(load_skills(roadmap.robot), roadmap.robot)), simulator
    )
    assert error is None
    return roadmap.cells.letters[roadmap.cells.locate(trace.points[-1])]


def test_swapping_min_and_max_changes_the_region_reached(monkeypatch):
    arena = load_arena("paper_arena")
    roadmap, start = build_roadmap(arena, BALL), State(*arena.start)
    assert letter_reached(roadmap, "blue & box", start) == {"blue", "box"}
    conjunction, disjunction = algebra.conjunction, algebra.disjunction
    monkeypatch.setattr(algebra, "conjunction", disjunction)
    monkeypatch.setattr(algebra, "disjunction", conjunction)
    assert letter_reached(roadmap, "blue & box", start) == {"purple", "box"}


@both_robots
def test_the_critic_chooses_the_goal_that_the_robot_is_moving_towards(robot, monkeypatch):
    roadmap = build_roadmap(
        parse_arena(arena_of(east=[3, -0.2, 3.4, 0.2], west=[-3.4, -0.2, -3, 0.2])), robot
    )
    starts = State(-0.002, 0, 0, 0.15, 0), State(0.002, 0, math.pi, -0.15, 0)
    starts = [start._replace(vx=start.vx * (3 if robot is BALL else 1)) for start in starts]
    assert [letter_reached(roadmap, "east | west", start) for start in starts] == [{"east"}, {"west"}]

    # Without the critic's correction the first step aims at the goal that is 4 mm nearer, behind the robot.
    monkeypatch.setattr(Skills, "value", lambda self, features, actions: np.zeros(len(features)))
    follower = Follower(roadmap, SkillController(load_skills(robot), robot))
    follower.start([TaskLeg("east | west")])
    follower.step(0.0, starts[0])
    assert follower.candidates[0, 0] < 0


@both_robots
def test_the_actor_does_the_driving(robot):
    assert drive(GAP, "F a & G !lava", robot, guarded=False)[0].error is None
    blank = load_skills(robot)
    blank.actor.parameters.zero_()
    assert drive(GAP, "F a & G !lava", robot, skills=blank, guarded=False)[0].error is not None


@both_robots
@pytest.mark.parametrize("disturbance", [UNDISTURBED, ROUGH], ids=["exact", "disturbed"])
def test_random_missions_write_the_planned_word_without_contact(robot, disturbance):
    random, driven = np.random.default_rng(11), 0
    while driven < 6:
        content = missions.random_arena(random)
        mission = missions.random_mission(random, content)
        runner, trace = drive(content, mission.formula, robot, mission.start, disturbance=disturbance)
        if (plan := runner.first_plan) is None or not plan.legs:
            continue
        word, clearance = oracle.drive(content, [trace.points])
        assert runner.error is None
        assert clearance > 0
        assert word[1:] == [leg.letter for leg in plan.prefix + 2 * plan.cycle]
        driven += 1


@both_robots
@pytest.mark.parametrize(
    ("radius", "speed", "acceleration"), [(0.1, 0.2, 1.5), (0.5, 1.5, 1.5), (0.3, 1.5, 0.4)]
)
def test_one_skill_file_serves_other_sizes_and_speeds(robot, radius, speed, acceleration):
    robot = replace(robot, radius=radius, max_speed=speed, max_acceleration=acceleration)
    content = arena_of([[0, -3, 0.2, 0], [0, 2 * radius + 0.2, 0.2, 3]], a=[1.5, -2, 2, -1])
    runner, trace = drive(content, "F a", robot, (-1.5, -1, 2))
    assert runner.error is None
    assert 0.4 * speed < np.hypot(*np.diff(trace.points, axis=0).T).max() / PERIOD < 1.01 * speed


@both_robots
def test_it_keeps_its_speed_from_one_leg_to_the_next(robot):
    content = arena_of(a=[-1, -3, 0, 3], b=[0, -3, 0.3, 3], c=[3, -3, 4, 3])
    runner, trace = drive(content, "F c", robot, (-3.5, 0, 0))
    x, speeds = trace.points[1:, 0], np.diff(trace.points[:, 0]) / PERIOD
    assert runner.error is None
    assert speeds[(x > -1.5) & (x < 1.5)].min() > 0.7


@both_robots
def test_a_small_goal_in_front_of_a_hazard_is_not_overshot(robot):
    content = arena_of(a=[2, -0.07, 2.14, 0.07], lava=[2.14, -2, 3, 2])
    runner, trace = drive(content, "F a & G !lava", robot, (-3, 0, 0), disturbance=ROUGH)
    assert runner.error is None
    assert word_of(content, trace) == [set(), {"a"}]


@both_robots
@pytest.mark.parametrize("start", [(-3.8, -2.8, -2), (1, 0, 0), (0.999, 2, 3), (2.001, -1, 1)])
def test_starts_against_a_wall_or_on_a_border(robot, start):
    content = arena_of(a=[3, -2, 3.5, -1.5], b=[1, -1, 2, 2])
    runner, trace = drive(content, "F(a & F b)", robot, start)
    assert runner.error is None
    assert word_of(content, trace)[-3:] == [{"a"}, set(), {"b"}]


@both_robots
def test_a_wide_margin_is_kept_while_driving(robot):
    content = arena_of([[-1, -3, -0.8, 0.5]], a=[3, -2.5, 4, -1], lava=[1, -3, 2, 0])
    runner, trace = drive(content, "F a & G !lava", robot, margin=0.3)
    assert runner.error is None
    assert distance(trace, [1, -3, 2, 0]) > 0.24
    assert distance(trace, [-1, -3, -0.8, 0.5]) > 0.24 + robot.radius


def reckless(robot, seed):
    """Return skills whose actor is at full throttle and pulls to one side."""
    skills = load_skills(robot)
    torch.manual_seed(seed)
    skills.actor.randomise()
    skills.actor.layers[-1][1][:] = torch.tensor([3, 0.3 * (seed - 1.5)])
    return skills


@both_robots
def test_the_guard_holds_a_reckless_actor(robot):
    content = arena_of(
        [[-0.4, -0.2, 0, 0.2]], (-2, -1.2, 2, 1.2), a=[1, -0.3, 1.3, 0.3], lava=[0.2, -1.2, 0.6, 0.5]
    )
    unguarded = []
    for seed, disturbance in enumerate([UNDISTURBED, ROUGH] * 2):
        arguments = content, "F a & G !lava", robot, (-1.5, 0, 0)
        runner, trace = drive(*arguments, skills=reckless(robot, seed), disturbance=disturbance)
        word, clearance = oracle.drive(content, [trace.points])
        assert runner.error is None or runner.error.code is Code.STALLED
        if disturbance is UNDISTURBED:
            assert word in ([set()], [set(), {"a"}])
        else:  # a slip out of a that is smaller than the estimate's error cannot be seen
            gaps = shapely.distance(shapely.box(1, -0.3, 1.3, 0.3), shapely.points(trace.points))
            assert {"lava"} not in word
            assert (gaps[np.maximum.accumulate(gaps == 0)] < 0.01).all()
        assert clearance > 0
        unguarded.append(drive(*arguments, skills=reckless(robot, seed), guarded=False)[0].error)
    assert any(error and error.code in (Code.CONTACT, Code.VIOLATED) for error in unguarded)


@pytest.mark.parametrize("speed", [0.2, 0.6, 1.0, 1.5])
@pytest.mark.parametrize("half_width", [0.4, 3])
def test_a_goal_dead_astern_is_turned_to_though_neither_side_is_better(speed, half_width):
    corridor = arena_of(bounds=(-3, -half_width, 3, half_width), a=[-2.5, -0.2, -2, 0.2])
    runner, trace = drive(corridor, "F a", replace(DIFF_DRIVE, max_speed=speed), (1, 0, 0))
    assert runner.error is None
    yaw_after_a_metre = next(row[3] for row in trace.rows if row[1] < 0)
    assert math.cos(yaw_after_a_metre) < -0.9


@pytest.mark.parametrize("seed", [0, 25, 49, 66, 105])  # with these, the first visit is too shallow
def test_a_visit_that_noise_cuts_short_is_not_made_again(seed, monkeypatch):
    slips, check = [], ArrivalChecker.check

    def watched(self, corridor, state, cell, *rest):
        arrival = check(self, corridor, state, cell, *rest)
        slips.append(arrival is Arrival.OFF_COURSE and cell in corridor.cells)
        return arrival

    monkeypatch.setattr(ArrivalChecker, "check", watched)
    regions = [{"labels": ["a"], "circle": [1.6, 0.8, 0.3]}, {"labels": ["b"], "circle": [2.2, 2, 0.3]}]
    content, random = arena_of(bounds=(0, 0, 4, 4)) | {"regions": regions}, np.random.default_rng(seed)
    start = tuple(random.uniform((0.4, 0.4, -3), (1, 1.5, 3)))
    formula = "(!b U a) & F b & G(a -> (a W G !a))"
    runner, trace = drive(content, formula, DIFF_DRIVE, start, disturbance=ROUGH, seed=seed)
    assert any(slips)
    assert runner.plan is not runner.first_plan
    assert runner.error is None
    assert [set(letter) for letter in word_of(content, trace)] == [set(), {"a"}, set(), {"b"}]


def test_the_guard_forbids_slipping_back_and_skipping_a_visit():
    terrain = Terrain(build_roadmap(parse_arena(arena_of(a=[0, 0, 2, 2])), BALL))
    into, out = np.array([[-1, 1], [0.05, 1]]), np.array([[0.05, 1], [-1, 1.2]])
    stay, visit = (lay_corridor(terrain, into, onward) for onward in ([], [out]))

    def allows(corridor, x, force):
        return Guard(BALL, PERIOD).allows(State(x, 1, 0, -0.1), (force, 0), corridor, Hazards())

    assert allows(stay, 0.03, 1.5)
    assert not allows(stay, 0.03, -1.5)
    assert allows(visit, 0.04, -1.5)
    assert not allows(visit, 0.01, -1.5)
    assert not allows(stay, 0.5, math.nan)


@pytest.mark.parametrize("mass_offset", [0, 0.1])
def test_the_guard_forbids_a_turn_that_swings_the_centre_back_over_a_border(mass_offset):
    robot = Robot("thrust", max_turn_acceleration=25, mass_offset=mass_offset)
    terrain = Terrain(build_roadmap(parse_arena(arena_of(a=[0, 0, 2, 2])), robot))
    corridor = lay_corridor(terrain, np.array([[-1, 1], [0.05, 1]]))

    def allows(turn_rate):
        state = State(0.016, 1, math.pi / 2)
        return Guard(robot, PERIOD).allows(state, (0, turn_rate), corridor, Hazards())

    assert allows(2)
    assert allows(-2) == (mass_offset == 0)


@both_robots
def test_an_obstacle_that_only_the_laser_sees_is_driven_round_without_a_new_plan(robot):
    box = [-0.4, -0.35, 0.3, 0.4]
    runner, trace = drive(
        arena_of(a=[3, -0.2, 3.4, 0.2]), "F a", robot, (-3, 0, 0), unmapped=[shapely.box(*box)]
    )
    assert runner.error is None
    assert runner.plan is runner.first_plan
    assert distance(trace, box) > robot.radius


@both_robots
def test_a_blocked_door_leads_to_another_route_or_to_a_refusal(robot):
    plug, goal = shapely.box(0, 0.7, 0.2, 1.3), [3, 0.5, 3.5, 1.5]
    two_doors = arena_of([[0, -2, 0.2, 0.7], [0, 1.3, 0.2, 3]], a=goal)
    runner, trace = drive(two_doors, "F a", robot, (-2, 1, 0), unmapped=[plug])
    assert runner.error is None
    assert trace.points[:, 1].min() < -2
    one_door = arena_of([[0, -3, 0.2, 0.7], [0, 1.3, 0.2, 3]], a=goal)
    runner, trace = drive(one_door, "F a", robot, (-2, 1, 0), unmapped=[plug])
    assert isinstance(runner.error, NoPlanError)
    assert distance(trace, plug.bounds) > robot.radius


@both_robots
def test_a_robot_pushed_behind_a_wall_finds_a_new_way(robot):
    roadmap = build_roadmap(parse_arena(arena_of([[-3, 0.3, 2, 0.4]], a=[3, -1, 3.5, -0.5])), robot)
    follower, simulator = (
        Follower(roadmap, SkillController(load_skills(robot), robot)),
        Simulator(roadmap.arena, robot, (-3, -0.2, 0)),
    )
    follower.start(Planner(roadmap).plan("F a", (-3, -0.2)).prefix)
    for count in itertools.takewhile(lambda _: follower.status is Status.DRIVING, range(2000)):
        if count == 30:
            simulator.state = State(simulator.state.x, 0.8)
        simulator.step(follower.step(simulator.time, simulator.state), PERIOD)
    assert follower.status is Status.ARRIVED
    assert roadmap.cells.letters[roadmap.cells.locate(simulator.state)] == {"a"}
    assert not simulator.touched


def test_a_route_that_does_not_meet_its_task_is_not_driven():
    roadmap = build_roadmap(parse_arena(GAP), BALL)
    follower = Follower(roadmap, SkillController(load_skills(BALL), BALL))
    follower.start([TaskLeg("a", Planner(roadmap).plan("F lava", (-3, -2)).prefix[0].route)])
    assert {follower.step(count * PERIOD, State(-3, -2)) for count in range(20)} == {(0, 0)}
    assert follower.status is Status.FAILED


def run_json(capsys, *arguments):
    status = main([*map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_warehouse_example_patrols_its_map(capsys, tmp_path):
    formula = "GF loading_bay & GF valuables & GF fire_exit & G !forklifts"
    arguments = "--robot", "diff_drive", "--laps", 1, "--trace", tmp_path / "trace.csv"
    status, answer = run_json(capsys, "run", "warehouse_patrol", formula, *arguments)
    assert status == 0
    assert {name for letter in answer["word"] for name in letter} == {"loading_bay", "valuables", "fire_exit"}
    rows = np.genfromtxt(tmp_path / "trace.csv", delimiter=",", names=True)
    assert rows.dtype.names == ("t", "x", "y", "yaw", "low_battery", "sensed_x", "sensed_y")
    assert np.allclose(np.diff(rows["t"]), PERIOD)


def test_the_hospital_example_goes_round_when_the_fire_door_closes(capsys):
    formula = "F(pharmacy & F ward_b) & G !sterile & G(door_closed -> !fire_door)"
    arguments = "run", "hospital_delivery", formula, "--robot", "diff_drive"
    (status, open_), (later, closed) = (
        run_json(capsys, *arguments),
        run_json(capsys, *arguments, "--event", 9, "door_closed", "on"),
    )
    assert (status, later) == (0, 0)
    assert ["fire_door"] in open_["word"]
    assert not any("fire_door" in letter for letter in closed["word"])
    assert closed["word"].count(["pharmacy"]) == 1


def test_run_takes_obstacles_that_the_arena_lacks(capsys):
    arguments = "run", "hospital_delivery", "F ward_b & G !sterile", "--robot", "diff_drive"
    status, answer = run_json(capsys, *arguments, "--unmapped", 7.5, 5.2, 8.7, 5.5)
    assert status == 0
    assert ["fire_door"] not in answer["word"]
    assert answer["driven_length"] > run_json(capsys, "plan", *arguments[1:])[1]["length"] + 10


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["F blue & G !blue"], 3, "contradicts"),
        (["GF blue", "--laps", "0"], 2, "--laps"),
        (["F blue", "--event", "1", "door", "on"], 2, "no event door"),
        (["F blue", "--event", "soon", "door", "on"], 2, "takes seconds"),
        (["F blue", "--skills", "missing.safetensors"], 2, "no skill file"),
        (["F blue", "--unmapped", "-4", "-4", "-3", "-3"], 2, "start"),
    ],
)
def test_run_refuses_without_moving(capsys, arguments, status, cause):
    code, answer = run_json(capsys, "run", "paper_arena", *arguments)
    assert code == status
    assert cause in answer["message"]
    assert answer.get("driven_length", 0) == 0
