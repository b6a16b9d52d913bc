"""What the follower and the guard promise, whichever controller drives."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from benchmarks import oracle
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.control.pursuit import PurePursuit
from comp_ltl_ros.errors import Code
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission, run_task
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

ROUGH = Disturbance(pose_noise=0.02, delay=0.1, dynamics_error=0.2)
CONTROLLERS = {"skills": lambda robot: SkillController(load_skills(robot), robot), "pursuit": PurePursuit}


@pytest.fixture(params=PRESETS)
def robot(request):
    return PRESETS[request.param]


@pytest.fixture(params=CONTROLLERS)
def controller(request, robot):
    return CONTROLLERS[request.param](robot)


def arena_of(obstacles=(), bounds=(-4, -3, 4, 3), **regions):
    return {
        "bounds": list(bounds),
        "obstacles": [{"rectangle": box} for box in obstacles],
        "regions": [{"labels": [name.rstrip("_")], "rectangle": box} for name, box in regions.items()],
    }


def read(content, points):
    """Return the true word, spelt out, after checking that the robot touched nothing."""
    word, clearance = oracle.drive(content, [points])
    assert clearance > 0
    return " ".join(map(spell, word))


def mission(content, formula, robot, controller, start, *, guarded=True, **world):
    planner = Planner(build_roadmap(parse_arena(content), robot))
    follower = Follower(planner.roadmap, controller, guarded=guarded)
    simulator = Simulator(planner.roadmap.arena, robot, start, **world)
    laser = "unmapped" in world
    runner, trace = run_mission(planner, planner.read(formula), follower, simulator, laser=laser)
    return runner.error, trace.points


def follow(content, robot, controller, state, legs, *, push=None, **world):
    """Drive legs from a state, perhaps pushed to a point after a second. Return the status and the points."""
    roadmap = build_roadmap(parse_arena(content), robot)
    follower, simulator = Follower(roadmap, controller), Simulator(roadmap.arena, robot, state[:3], **world)
    for count in range(-60, 0) if "disturbance" in world else ():  # the filter learns how noisy the pose is
        follower.step(count * PERIOD, simulator.sense())
    follower.start([TaskLeg(task, np.array(path, float)) for task, path in legs])
    simulator.state, points = state, [state[:2]]
    while follower.status is Status.DRIVING:
        assert len(points) < 2000
        if push and len(points) == 20:
            simulator.state, points = State(*push), [push] * 20
        simulator.step(follower.step(simulator.time, simulator.sense()), PERIOD)
        points.append(simulator.state[:2])
    assert simulator.state.speed < STOPPED_SPEED
    return follower.status, np.array(points)


def moving(x, y, yaw, speed):
    return State(x, y, yaw, speed * math.cos(yaw), speed * math.sin(yaw))


ROOMS = arena_of(
    [[0, -3, 0.2, 0.6], [0, 1.4, 0.2, 3]], a=[3, -2, 3.5, -1.5], b=[-2, 1, -1, 2], lava=[1, -1, 2, 2]
)


@pytest.mark.parametrize(
    ("formula", "word"),
    [("F(a & F b) & G !lava", "_ a _ b"), ("GF b & GF lava", "_ b _ lava _ b _ lava")],
    ids=["errand", "patrol"],
)
def test_a_mission_writes_its_word(robot, controller, formula, word):
    error, points = mission(ROOMS, formula, robot, controller, (-3, -2, 0))
    assert error is None
    assert read(ROOMS, points).startswith(word)


def test_a_task_with_no_plan_goes_to_the_nearer_goal(robot, controller):
    content = arena_of(east=[2, -1, 3, 1], west=[-3.9, -1, -3.5, 1])
    roadmap = build_roadmap(parse_arena(content), robot)
    simulator = Simulator(roadmap.arena, robot, (0, 0, 1.5))
    error, trace = run_task("east | west", Follower(roadmap, controller), simulator)
    assert error is None
    assert read(content, trace.points) == "_ east"


def test_an_unmapped_obstacle_is_passed(robot, controller):
    box, content = shapely.box(-0.4, -0.35, 0.3, 0.4), arena_of(a=[3, -0.2, 3.4, 0.2])
    error, points = mission(content, "F a", robot, controller, (-3, 0, 0), unmapped=[box])
    assert error is None
    assert box.distance(shapely.LineString(points)) > robot.radius


DOOR = arena_of([[-3, 1, 0, 1.1]], hall=[-1, -3, 2, 3], door=[2, -3, 3, 3])


@pytest.mark.parametrize(
    ("start", "legs", "word"),
    [
        ((-0.5, 0, 3), [("hall", [(-0.5, 0), (1.75, 0)])], "hall"),
        ((1.5, 0.1, 1.5), [("hall", [(1.5, 0.1), (1.75, 0)])], "hall"),
        ((-3, -1, 0), [("hall", [(-3, -1), (-0.95, -1)]), ("hall", [(-0.95, -1), (1.75, 0)])], "_ hall"),
    ],
)
def test_an_approach_ends_at_rest_at_the_end_of_its_path(robot, controller, start, legs, word):
    status, points = follow(DOOR, robot, controller, State(*start), legs)
    assert status is Status.ARRIVED
    assert math.dist(points[-1], (1.75, 0)) < 0.05
    assert read(DOOR, points) == word


@pytest.mark.parametrize("seed", range(3))
def test_a_disturbed_approach_ends_near_the_end_of_its_path(robot, seed):
    legs, controller = [("hall", [(-0.5, -2), (1.75, 0)])], CONTROLLERS["skills"](robot)
    status, points = follow(DOOR, robot, controller, State(-0.5, -2), legs, disturbance=ROUGH, seed=seed)
    assert status is Status.ARRIVED
    assert math.dist(points[-1], (1.75, 0)) < 0.07
    assert read(DOOR, points) == "hall"


def test_an_approach_is_taken_up_again_after_a_push(robot, controller):
    legs = [("hall", [(-0.9, 0.7), (1.75, 0)])]
    status, points = follow(DOOR, robot, controller, State(-0.9, 0.7), legs, push=(-0.7, 1.5))
    assert status is Status.ARRIVED
    assert math.dist(points[-1], (1.75, 0)) < 0.05


BAND = arena_of(a=[0, -3, 1.5, 3], b=[1.5, -3, 4, 3])


@pytest.mark.parametrize("yaw", [0, 1.6, 3.1, -0.8])
@pytest.mark.parametrize(("x", "speed"), [(-1.5, 1), (-0.2, 0.4), (-0.002, 0), (0.002, 0), (0.5, 0.7)])
def test_a_drive_resumes_in_the_middle_of_a_leg(robot, controller, x, speed, yaw):
    """Past the border, what is left of the first leg lies within its target."""
    entry = (max(x, 0.05), 0)
    legs = [("a", [(x, 0), entry]), ("b", [entry, (1.55, 0.5)])]
    status, points = follow(BAND, robot, controller, moving(x, 0.1, yaw, speed), legs)
    assert status is Status.ARRIVED
    assert read(BAND, points) == ("_ a b" if x < 0 else "a b")


@pytest.mark.parametrize("yaw", [0, 1.6, 3.1])
@pytest.mark.parametrize("x", [-0.002, 0.002])
def test_a_visit_resumes_on_its_border(robot, controller, x, yaw):
    legs = [("a", [(x, 0), (0.05, 0)]), ("!a & !b", [(0.05, 0), (-0.05, 0)])]
    status, points = follow(BAND, robot, controller, State(x, 0, yaw), legs)
    assert status is Status.ARRIVED
    assert read(BAND, points) == ("_ a _" if x < 0 else "a _")


@pytest.mark.parametrize(("x", "speed"), [(-2, 1), (-0.1, 1), (-0.002, 0), (0.002, 0), (0.002, 0.5)])
@pytest.mark.parametrize("yaw", [0, 2])
def test_an_empty_drive_comes_to_rest_where_the_robot_is(robot, x, speed, yaw):
    status, points = follow(BAND, robot, PurePursuit(robot), moving(x, 0, yaw, speed), [])
    assert status is Status.ARRIVED
    assert math.dist(points[0], points[-1]) <= speed**2 / (2 * robot.max_acceleration) + 0.05 * speed


def test_the_distance_left_is_the_present_legs(robot, controller):
    follower = Follower(build_roadmap(parse_arena(BAND), robot), controller)
    follower.start(
        [TaskLeg("a", np.array([(-2, 0), (0.05, 0)])), TaskLeg("b", np.array([(0.05, 0), (2, 0)]))]
    )
    assert follower.progress.distance_left == pytest.approx(2.05)
    follower.step(0.0, State(-1.9, 0))
    assert follower.progress.distance_left == pytest.approx(1.95, abs=0.01)


DOORWAY = [[0, -3, 0.08, -0.5], [0, 0.5, 0.08, 3]]
# The arena, where the last strip ends, the task beyond it, and the word up to there.
STRIPS = {
    "sill": (arena_of(DOORWAY, a=[-4, -3, 0, 3], b=[0.08, -3, 4, 3]), 0.08, "b", "a _ b"),
    "overlap": (arena_of(a=[-4, -3, 0.05, 3], b=[0, -3, 4, 3]), 0.05, "b", "a a+b b"),
    "line in a doorway": (arena_of(DOORWAY, s=[0, -0.5, 0.02, 0.5]), 0.02, "!s", "_ s _"),
    "two short lines": (arena_of(s=[0, -0.4, 0.03, 0.4], s_=[0.08, -0.4, 0.1, 0.4]), 0.1, "!s", "_ s _ s _"),
}


@pytest.mark.parametrize("strip", STRIPS)
@pytest.mark.parametrize("then", ["rest", "drive on", "turn back"])
def test_strips_too_thin_to_stand_in_are_crossed_once(robot, controller, strip, then):
    content, far_side, task, word = STRIPS[strip]
    over = [(-0.05, 0), (far_side + 0.05, 0)]
    legs, end = [(task, [(-2, -1), *over])], over[-1]
    if then == "drive on":
        legs.append((task, [end, end := (2, 0.3)]))
    elif then == "turn back":
        legs.append(("true", over[::-1]))
        word, end = " ".join(word.split() + word.split()[-2::-1]), over[0]
    status, points = follow(content, robot, controller, State(-2, -1), legs)
    assert status is Status.ARRIVED
    assert read(content, points) == word
    assert math.dist(points[-1], end) < 0.15


@pytest.mark.parametrize("strip", STRIPS)
def test_a_leg_over_strips_is_taken_up_again_after_a_push(robot, controller, strip):
    content, far_side, task, word = STRIPS[strip]
    legs = [(task, [(-3, -2), (-0.05, 0), (far_side + 0.05, 0)])]
    status, points = follow(content, robot, controller, State(-3, -2), legs, push=(-2, 2))
    assert status is Status.ARRIVED
    assert read(content, points) == word


def test_a_region_wide_enough_to_stand_in_is_no_strip(robot, controller):
    content = arena_of(lava=[0, -3, 0.3, 3], b=[0.3, -3, 4, 3])
    status, points = follow(content, robot, controller, State(-1, 0), [("b", [(-1, 0), (0.35, 0)])])
    assert status is Status.BLOCKED
    assert read(content, points) == "_"


class Reckless(PurePursuit):
    """Ignores its corridor, and asks for what a function of the state returns."""

    def __init__(self, robot, command):
        super().__init__(robot)
        self._command = command

    def commands(self, index, nudge):
        yield from (self._command(self._scene.state) for _ in range(3))


def straight_on(robot, _random):
    if robot.drive == "force":
        return lambda state: (9 * math.cos(state.yaw), 9 * math.sin(state.yaw))
    return lambda state: (9.0, 0.0)


def at_random(_robot, random):
    return lambda state: (random.normal(1, 2), random.normal(0, 2))


def not_a_number(_robot, _random):
    return lambda state: (math.nan, math.inf)


PEN = arena_of([[-0.4, -0.2, 0, 0.2]], (-2, -1.2, 2, 1.2), a=[1, -0.3, 1.3, 0.3], lava=[0.2, -1.2, 0.6, 0.5])


@pytest.mark.parametrize("habit", [straight_on, at_random, not_a_number])
@pytest.mark.parametrize("disturbance", [UNDISTURBED, ROUGH], ids=["exact", "disturbed"])
@pytest.mark.parametrize("start", [(-1.5, 0, 0), (-1.5, -0.7, 0)], ids=["facing a wall", "facing lava"])
def test_the_guard_keeps_a_reckless_controller_off_walls_and_forbidden_regions(
    robot, habit, disturbance, start
):
    def drive(**options):
        controller = Reckless(robot, habit(robot, np.random.default_rng(0)))
        return mission(PEN, "F a & G !lava", robot, controller, start, disturbance=disturbance, **options)

    error, points = drive()
    assert error is None or error.code is Code.STALLED
    assert read(PEN, points) in ("_", "_ a")
    if habit is not not_a_number:
        assert drive(guarded=False)[0].code in (Code.CONTACT, Code.VIOLATED)


@pytest.mark.parametrize("strip", STRIPS)
def test_the_guard_lets_no_controller_back_over_a_strip(strip):
    content, far_side, task, word = STRIPS[strip]
    ball = replace(PRESETS["ball"], max_speed=0.3)
    controller = Reckless(ball, lambda state: (9.0 if state.x < 0.005 else -9.0, 0.0))
    _, points = follow(
        content, ball, controller, State(-0.03, 0), [(task, [(-0.05, 0), (far_side + 0.05, 0)])]
    )
    assert len(read(content, points).split()) > 1
    assert word.startswith(read(content, points))
