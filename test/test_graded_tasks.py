"""Graded tasks, from their file to the robot's choice."""

import json

import numpy as np
import pytest
from PIL import Image

from benchmarks.experiments.random_tasks import drive_skill
from comp_ltl_ros.cli.main import main
from comp_ltl_ros.cli.plot_value import sample_skill
from comp_ltl_ros.control.choice import choose
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.errors import InputError, NoPlanError
from comp_ltl_ros.logic.graded import BOOLEAN, load_tasks
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot

# One row: `slow` to x = 1, `fast` from x = 9, and behind it `vault`, which only `fast` leads to.
HALL = parse_arena(
    {
        "bounds": [0, 0, 12, 3],
        "regions": [
            {"name": "slow", "labels": ["charger", "ward 3"], "rectangle": [0, 0, 1, 3]},
            {"name": "fast", "labels": ["charger"], "rectangle": [9, 0, 11, 3]},
            {"name": "vault", "rectangle": [11, 0, 12, 3]},
        ],
        "events": ["alarm"],
    }
)
CHARGE = "tasks: {charge: {fast: 1, slow: 0.4}}"


@pytest.fixture(scope="module")
def roadmap():
    return build_roadmap(HALL, load_robot("ball"))


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "tasks.yaml").write_bytes(text.encode())
        return load_tasks(tmp_path / "tasks.yaml", HALL)

    return load


def rewards(tasks, text):
    """Return what the regions and the bare floor are worth, in the file's units."""
    goals = [*(region.propositions for region in HALL.regions), frozenset()]
    return tasks.rewards(tasks.parse(text, HALL), goals) / tasks.metres_per_reward


@pytest.mark.parametrize(
    "text",
    [
        CHARGE,
        "\ufeff# chargers\r\ntasks:\r\n  charge:\r\n    fast: 1.0  # best\r\n    slow: .4\r\n",
        'tasks:\n  charge: {Fast: "1", ward 3: 4e-1}',
        "tasks:\n  charge: {charger: 0.4, fast: 1}",
        'tasks:\n  charge:\n    charger and not fast: 0.4\n    "!slow & charger": 1',
        "tasks:\n  base: &base {slow: 0.4}\n  charge: {<<: *base, fast: 1}",
        "tasks:\n  base: &base {slow: 0.4, fast: 1}\n  charge: *base",
    ],
)
def test_a_task_file_is_read_as_people_write_it(load, text):
    assert rewards(load(text), "charge") == pytest.approx([0.4, 1, 0, 0])


def test_graded_tasks_compose_with_each_other_and_with_propositions(load):
    tasks = load("bounds: [-1, 3]\ntasks: {p: {fast: 2, slow: 0.5}, q: {slow: 3, true: 0}}")
    assert rewards(tasks, "p & q") == pytest.approx([0.5, 0, -1, -1])
    assert rewards(tasks, "p | vault") == pytest.approx([0.5, 2, 3, -1])
    assert rewards(tasks, "charger & !p") == pytest.approx([1.5, 0, -1, -1])
    assert rewards(tasks, "true") == pytest.approx([3, 3, 3, 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks:\n  t:\n    fats: 1", "line 3.*did you mean fast"),
        ("tasks:\n  t:\n    fast: 2", "line 3.*2 is not between 0 and 1; set `bounds"),
        ("tasks:\n  t:\n    fast: 0,4", "line 3.*number"),
        ("tasks:\n  t:\n    fast: nan", "line 3.*finite"),
        ("tasks:\n  t:\n    slow: 1\n    fast:", "line 4.*give a reward"),
        ("tasks:\n  t: {fast: 0,4}", "line 2.*give a reward"),
        ("tasks:\n  t:\n  fast: 1", "line 2.*lists nothing"),
        ("tasks:\n  t: [fast, slow]", "line 2.*key: value"),
        ("tasks:\n  - t: {fast: 1}", "key: value"),
        ("tasks:\n  t:\n    ! fast: 1", "line 3.*quotes"),
        ("tasks:\n  t: {fast: 1, Fast: 0.5}", "already has a reward"),
        ("tasks:\n  t: {F fast: 1}", "temporal"),
        ("tasks:\n  t: {alarm: 1}", "alarm is not the name or label of a region"),
        ("tasks:\n  charger: {fast: 1}", "already has this name"),
        ('tasks:\n  "@3": {fast: 1}', "could spell"),
        (f"bounds: [1, 0]\n{CHARGE}", "line 1.*lowest reward, highest reward"),
        (f"metres_per_reward: 0\n{CHARGE}", "greater than 0"),
        (f"meters_per_reward: 5\n{CHARGE}", "did you mean metres_per_reward"),
        ("bounds: [0, 1]", "tasks: this is missing"),
    ],
)
def test_a_faulty_task_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("metres", "x", "reached"),
    [(20, 2, "fast"), (5, 2, "slow"), (5, 4, "fast"), (20, 0.5, "fast"), (5, 0.5, "slow"), (1, 10, "fast")],
)
@pytest.mark.parametrize("robot", ["ball", "diff_drive"])
def test_the_robot_trades_reward_against_distance(load, robot, metres, x, reached):
    tasks, roadmap = load(f"metres_per_reward: {metres}\n{CHARGE}"), build_roadmap(HALL, load_robot(robot))
    skills = load_skills(roadmap.robot, device="cpu")
    _, region = drive_skill(roadmap, skills, "charge", (x, 1.5, 1.0), tasks)
    assert HALL.regions[region].name == reached


@pytest.mark.parametrize("yaw", [0, np.pi])
def test_the_way_that_the_robot_faces_does_not_change_its_reward(load, yaw):
    tasks, roadmap = load(f"metres_per_reward: 5\n{CHARGE}"), build_roadmap(HALL, load_robot("diff_drive"))
    skills = load_skills(roadmap.robot, device="cpu")
    reached = [drive_skill(roadmap, skills, "charge", (x, 1.5, yaw), tasks)[1] for x in (3.4, 3.6)]
    assert [HALL.regions[region].name for region in reached] == ["slow", "fast"]  # they tie at x = 3.5


def test_a_goal_at_the_lower_bound_or_behind_another_region_is_never_chosen(load, roadmap):
    tasks = load("metres_per_reward: 1\ntasks: {t: {slow: 0, fast: 0.01, vault: 1}}")
    assert choose(roadmap, tasks, tasks.parse("t", HALL), (1.5, 1.5)).value == pytest.approx(-7.54, abs=0.03)
    with pytest.raises(NoPlanError, match="lowest reward"):
        choose(roadmap, tasks, tasks.parse("t & !fast", HALL), (1.5, 1.5))
    with pytest.raises(NoPlanError, match=r"with the formula F\(vault\)"):
        choose(roadmap, BOOLEAN, BOOLEAN.parse("vault", HALL), (1.5, 1.5))


def test_a_region_is_left_by_the_exit_that_is_best_for_the_goal():
    regions = [{"name": "room", "rectangle": [1, 1, 9, 3]}, {"name": "goal", "rectangle": [11, 0, 12, 4]}]
    roadmap = build_roadmap(parse_arena({"bounds": [0, 0, 12, 4], "regions": regions}), load_robot("ball"))
    choice = choose(roadmap, BOOLEAN, BOOLEAN.parse("goal", roadmap.arena), (1.3, 2))
    assert choice.value == pytest.approx(-9.75, abs=0.05)


def test_the_picture_shows_the_composed_value_and_the_policy(load, roadmap):
    tasks = load(f"metres_per_reward: 5\n{CHARGE}")
    follower = Follower(
        roadmap, SkillController(load_skills(roadmap.robot, device="cpu"), roadmap.robot), tasks=tasks
    )
    xs = np.array([2, 3, 6, 8, 10.0])
    values, arrows = sample_skill(follower, tasks.parse("charge", HALL), xs, np.array([1.5]))
    assert values[0] == pytest.approx([2 - 1.05, 2 - 2.05, 5 - 3.05, 5 - 1.05, 5], abs=0.08)
    assert arrows[:, 0].tolist() == [2, 6]
    assert arrows[:, 2] == pytest.approx([-1, 1], abs=0.2)


def test_the_skill_command_runs_an_expression_of_graded_tasks(tmp_path, capsys):
    picture = tmp_path / "value.png"
    status = main(
        ["skill", "chargers", "charge & rest", "--tasks", "chargers", "--plot", str(picture), "--json"]
    )
    report = json.loads(capsys.readouterr().out)
    assert (status, report["reached"], report["reward"]) == (0, ["charger", "quiet", "slow"], 0.4)
    assert len(Image.open(picture).getcolors(10**6)) > 500

    assert main(["skill", "chargers", "charge", "--tasks", str(tmp_path / "none.yaml")]) == 2
    assert "cannot read" in capsys.readouterr().err
