"""The judge, on hand-made traces of work: it must pass right runs and find each planted fault."""

import math

import numpy as np
import pytest
import yaml
from PIL import Image

from judge import Closing, Terms, judge
from judge.__main__ import main
from judge.actions import ACTION_OFF_STOP, LOW_BATTERY, NOT_ALLOWED, NOT_AT_REST, OUT_OF_RANGE, WRONG_COUNT
from judge.rules import BROKEN_RULE, ENTERED_CLOSED, LINGERED
from judge.traffic import OVER_LIMIT, WRONG_WAY
from judge.verdict import ENDED_OFF_STOP, LATE, SKIPPED_DWELL, UNSATISFIED, WISH_MET, WISH_NOT_MET

# Along y = 1 lie a (x from 2 to 3), b (4 to 7) and c (8 to 9).
A, B, C = (
    {"name": name, "rectangle": [left, 0, right, 2]}
    for name, left, right in (("a", 2, 3), ("b", 4, 7), ("c", 8, 9))
)
ACTIONS = {
    "load": {"at": "a", "changes": {"cargo": 1}, "seconds": 2},
    "deliver": {"at": "c", "changes": {"cargo": -1}},
    "charge": {"at": "b", "needs": "!cargo", "recharge": True},
}
ARENA = {"bounds": [0, 0, 10, 4], "regions": [A, B, C], "counters": {"cargo": {"max": 2}}, "actions": ACTIONS}
START, IN_A, IN_B, IN_C = (1, 1), (2.5, 1), (5.5, 1), (8.5, 1)
ROUND_B = ((3.5, 3), (7.5, 3))


@pytest.fixture
def files(tmp_path):
    """Write an arena and a trace.

    A move is a point to drive to, seconds to rest, an action that succeeds after 0.05 s more, or a dict
    that sets `speed` or a column.
    """

    def write(start, *moves, **arena):
        row = {"t": 0.0, "x": start[0], "y": start[1], "yaw": 0.0, "cargo": 0, "speed": 1.0, "error": 0.0}
        rows = [row | dict.fromkeys(ACTIONS, 0)]
        for move in [*moves, 0.5]:
            row = rows[-1] | dict.fromkeys(ACTIONS, 0)
            if isinstance(move, tuple):
                seconds = math.dist(move, (row["x"], row["y"])) / row["speed"]
                row |= {"t": row["t"] + seconds, "x": move[0], "y": move[1]}
            elif isinstance(move, str):
                cargo = row["cargo"] + ACTIONS[move].get("changes", {}).get("cargo", 0)
                row |= {"t": row["t"] + 0.05, move: 1, "cargo": cargo}
            else:
                row |= {"t": row["t"] + 0.05, **move} if isinstance(move, dict) else {"t": row["t"] + move}
            rows.append(row)
        table = [[*row.values(), row["x"] + row["error"], row["y"]] for row in rows]
        header = ",".join([*rows[0], "sensed_x", "sensed_y"])
        np.savetxt(tmp_path / "trace.csv", table, delimiter=",", header=header, comments="")
        (tmp_path / "arena.yaml").write_text(yaml.safe_dump(ARENA | arena))
        return tmp_path / "arena.yaml", tmp_path / "trace.csv"

    return write


def faults(files, formula="true", laps=None, **terms):
    return judge(files[0], formula, files[1], laps=laps, terms=Terms(**terms)).faults


def test_an_action_writes_two_letters_with_its_changes(files):
    arena, trace = files(IN_A, 2, "load", *ROUND_B, IN_C, 1, "deliver")
    verdict = judge(arena, "F(deliver & c & !cargo & X !deliver)", trace)
    letters = ["a", "a cargo load", "a cargo", "cargo", "c cargo", "c deliver", "c"]
    assert (verdict.faults, verdict.word) == ([], [set(letter.split()) for letter in letters])


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ((IN_A, 2, "load", 2, "load", IN_C, "deliver", "deliver"), []),
        ((START, 2, "load"), [NOT_ALLOWED]),
        ((IN_A, 2, "load", IN_B, "charge"), [NOT_ALLOWED]),
        ((IN_C, "deliver"), [OUT_OF_RANGE]),
        ((IN_A, 2, "load", 2, "load", 2, "load"), [OUT_OF_RANGE]),
        ((IN_A, {"cargo": 1}), [WRONG_COUNT]),
        ((IN_A, 2, {"load": 1}), [WRONG_COUNT]),
        ((START, IN_A, 1.5, "load"), [NOT_AT_REST]),
        ((IN_A, 2, "load", "load"), [NOT_AT_REST]),  # one wait served two
        ((IN_B, {"charge": 1, "x": 5.52}), [NOT_AT_REST]),
    ],
)
def test_actions(files, moves, expected):
    assert faults(files(*moves)) == expected


def test_counters_may_begin_where_the_last_mission_left_them(files):
    assert faults(files(IN_A), "G cargo", counts={"cargo": 1}) == [WRONG_COUNT]
    assert faults(files(IN_A), "G cargo") == [UNSATISFIED]


FACING = {"yaw": 1 + math.tau}
STOPPING = [A | {"stop": [2.5, 1, 1]}, B, C]


@pytest.mark.parametrize(
    ("moves", "formula", "expected"),
    [
        ((START, (2.54, 1), FACING, 0.2, IN_B), "F(a & F b)", []),
        ((START, IN_B), "F b", []),  # only passing through
        ((START, FACING, IN_B), "F(a & F b)", [SKIPPED_DWELL]),  # over the stop, but not at rest
        ((START, (2.56, 1), FACING, 1, IN_B), "F(a & F b)", [SKIPPED_DWELL]),
        ((START, IN_A, {"yaw": 0.88}, 1, IN_B), "F(a & F b)", [SKIPPED_DWELL]),
        ((START, {"error": 0.1}, IN_A, FACING, 1, IN_B), "F(a & F b)", [SKIPPED_DWELL]),
        ((START, {"error": 0.1}, (2.4, 1), FACING, 1, IN_B), "F(a & F b)", []),  # by the reported pose
        ((START, IN_A, FACING, 2, "load"), "F load", []),
        ((START, IN_A, FACING, 1, (2.7, 1), 2, "load", IN_B), "F load", [ACTION_OFF_STOP]),
        ((START, IN_A, FACING, 1, {"yaw": 1.05}, 1, "load"), "F load", [NOT_AT_REST]),
        ((START, IN_A, FACING, 1, (2.7, 1)), "F a", [ENDED_OFF_STOP]),
        (((2.7, 1),), "G !b", []),  # nothing to do
    ],
)
def test_stops(files, moves, formula, expected):
    assert faults(files(*moves, regions=STOPPING), formula) == expected


def test_a_ball_need_not_face_a_stop(files):
    run = files(START, IN_A, regions=STOPPING)
    assert faults(run, "F a", heading=False) == []
    assert faults(run, "F a") == [SKIPPED_DWELL, ENDED_OFF_STOP]


def test_a_dwell_is_spent_at_the_stop(files):
    regions = [A | {"stop": IN_A, "dwell": 2}, B, C]
    assert faults(files(START, IN_A, 2, IN_B, regions=regions), "F a") == []
    assert faults(files(START, IN_A, 1, (2.7, 1), 2, IN_B, regions=regions), "F a") == [SKIPPED_DWELL]


@pytest.mark.parametrize(
    ("moves", "rule", "expected"),
    [
        ((START, *ROUND_B, IN_C), "G !b", []),
        ((START, IN_C), "G !b", [BROKEN_RULE]),
        ((IN_A, 2, "load", IN_C), "G(b -> cargo)", []),
        ((START, IN_A), "G(a -> F c)", [BROKEN_RULE]),
        (((4.5, 1), IN_A), "G !b", []),  # it starts in breach
        (((4.5, 1),), "G !b", [BROKEN_RULE]),
        (((4.5, 1), IN_A, IN_C), "G !b", [BROKEN_RULE]),
        (((4.5, 1), IN_A), "G !b & G !a", [BROKEN_RULE]),  # the grace is for one conjunct
        (((4.5, 1), IN_C), "G !b", [LINGERED]),
        (((4.5, 1), 1, "charge", IN_A), "G !b", [LINGERED]),
    ],
)
def test_rules(files, moves, rule, expected):
    assert faults(files(*moves, rules=[rule])) == expected


@pytest.mark.parametrize(
    "hindrance",
    [
        {"obstacles": [{"rectangle": [3.8, 0, 4, 4]}]},
        {"regions": [A, B | {"one_way": 0}, C]},
        {"regions": [A | {"rectangle": [2, 0, 4, 2]}, B, C], "rules": ["G !b", "G !a"]},
    ],
)
def test_the_shortest_way_out_is_one_that_can_be_taken(files, hindrance):
    corridor = {"bounds": [0, 0, 10, 2], "rules": ["G !b"]}
    assert faults(files((4.5, 1), IN_C, **corridor)) == [LINGERED]
    assert faults(files((4.5, 1), IN_C, **corridor | hindrance)) == []


def test_a_rule_can_rest_on_a_stop(files):
    assert faults(files(IN_B, START, regions=STOPPING, rules=["F a"])) == [SKIPPED_DWELL]


@pytest.mark.parametrize(
    ("moves", "closing", "expected"),
    [
        ((START, IN_C), Closing(1, "b"), [ENTERED_CLOSED]),
        ((START, IN_C), Closing(1, "b", opened=2), []),
        ((START, IN_C), Closing(6.5, "b"), []),  # already through
        ((START, IN_C), Closing(5.5, "b"), []),  # nearly through
        ((START, IN_C), Closing(3.1, "b"), [LINGERED]),
        ((START, (4.5, 1), IN_A), Closing(3.1, "b"), []),
        ((START, (4.2, 1), IN_A), Closing(2.8, "b"), []),  # too near to brake
        ((START, (4.2, 1), IN_A), Closing(2, "b"), [ENTERED_CLOSED]),
        ((START, IN_B, 2), Closing(5, "b"), [ENTERED_CLOSED]),
        ((START, IN_C), Closing(1, "spill", {"circle": [7.5, 1, 0.2]}), [ENTERED_CLOSED]),
        ((START, IN_C), Closing(1, "spill", {"circle": [7.5, 2, 0.2]}), []),
    ],
)
def test_closings(files, moves, closing, expected):
    assert faults(files(*moves), closings=[closing]) == expected


def test_one_way(files):
    regions = [A, B | {"one_way": 0}, C]
    assert faults(files(START, IN_C, *ROUND_B[::-1], IN_B, (5.5, 3), regions=regions)) == []
    assert faults(files(IN_C, START, regions=regions)) == [WRONG_WAY]
    assert faults(files(START, IN_B, (5.4, 1.9), IN_C, regions=regions)) == [WRONG_WAY]


def test_speed_limits(files):
    regions = [A, B | {"max_speed": 0.3}, C]
    for speed, slow_from, expected in [(0.3, 4, []), (0.31, 4, [OVER_LIMIT]), (0.3, 4.05, [OVER_LIMIT])]:
        run = files(START, (slow_from, 1), {"speed": speed}, (7, 1), {"speed": 1}, IN_C, regions=regions)
        assert faults(run) == expected


@pytest.mark.parametrize(
    ("mode", "grey", "limit"),
    [("scale", 102, 0.4), ("scale", 255, 1), ("scale", 0, 1), ("raw", 75, 0.25), ("raw", 255, 1)],
)
def test_speed_mask(files, tmp_path, mode, grey, limit):
    Image.fromarray(np.full((4, 2), grey, np.uint8)).save(tmp_path / "mask.png")
    meta = {"image": "mask.png", "mode": mode, "resolution": 1, "origin": [4, 0, 0]}
    (tmp_path / "mask.yaml").write_text(yaml.safe_dump(meta | {"free_thresh": 0, "occupied_thresh": 1}))
    assert faults(files(START, IN_A, {"speed": limit}, IN_C, speed_mask="mask.yaml")) == []
    too_fast = files(START, {"speed": limit + 0.02}, IN_C, speed_mask="mask.yaml")
    assert faults(too_fast) == [OVER_LIMIT] * (limit < 1)


def test_deadlines(files):
    run = files(START, IN_A, 2, "load", IN_C, regions=[A | {"dwell": 1}, B, C])
    assert faults(run, within=[(2.6, "F a"), (3.6, "F load"), (9.1, "F c")]) == []
    for deadline in [(2.2, "F a"), (3.5, "F load"), (9, "F c")]:
        assert faults(run, within=[deadline]) == [LATE]
    assert faults(run, within=[(3, "F a & G !c")]) == [UNSATISFIED]  # it stays part of the mission


def test_wishes(files):
    run, wishes = files(START, IN_B), ["F a", "F c", "G !a"]
    assert faults(run, wishes=wishes, given_up=["F c", "G !a"]) == []
    assert faults(run, wishes=wishes, given_up=["F c"]) == [WISH_NOT_MET]
    assert faults(run, wishes=wishes, given_up=wishes) == [WISH_MET]
    patrol = files(IN_A, IN_B, IN_A, IN_B)
    assert faults(patrol, "GF a & GF b", 2, wishes=["GF(!a & !b)", "G !c"]) == []
    assert faults(patrol, "GF a & GF b", 2, wishes=["GF c"]) == [WISH_NOT_MET]


def test_battery(files):
    run = files(START, IN_B, "charge", IN_C, START)  # 4.5 m, and then 10.5 m
    assert faults(run, range=12, battery=0.5) == []
    assert faults(run, range=12, battery=0.45) == [LOW_BATTERY]
    assert faults(run, range=11.5) == [LOW_BATTERY]
    assert faults(run, range=100, battery=0.05) == []
    assert faults(run, range=100, battery=0.04) == [LOW_BATTERY]


def test_a_run_that_failed_need_only_have_broken_nothing(files):
    run = files(START, IN_B, rules=["F c"])
    assert faults(run, "F c", within=[(1, "F b")], succeeded=False) == []
    assert faults(run, "F c & G !a", succeeded=False) == [UNSATISFIED]
    assert faults(run, "F c", closings=[Closing(0, "a")], succeeded=False) == [ENTERED_CLOSED]


def test_command_line(files, capsys):
    arena, trace = map(str, files(START, IN_B))
    assert main([arena, "F b", trace, "--within", "4", "F b", "--met", "F a", "--given-up", "F c"]) == 0
    assert main([arena, "F c", trace, "--failed", "--no-heading"]) == 0
    options = ["--within", "2", "F b", "--close", "0", "a", "--range", "9", "--battery", "0.5"]
    assert main([arena, "F b", trace, *options]) == 1
    assert "; ".join([LATE, ENTERED_CLOSED, LOW_BATTERY]) in capsys.readouterr().out
    assert main([arena, "F b", trace, "--close", "0", "d"]) == 2
