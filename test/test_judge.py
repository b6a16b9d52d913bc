"""The judge, on hand-made words and traces: it must pass right runs and name each kind of fault."""

import math

import numpy as np
import pytest
import spot
import yaml
from PIL import Image
from small_arenas import letter
from test_semantics import VERDICTS

from benchmarks import oracle
from benchmarks.planner_oracle import LABELS, random_formula
from judge import judge
from judge.__main__ import main
from judge.arena import read_arena
from judge.dwells import unserved_visits
from judge.laps import count_laps, recurring_goals
from judge.ltl import can_still_hold, holds
from judge.trace import read_trace
from judge.verdict import CONTACT, SKIPPED_DWELL, STILL_MOVING, TOO_FAST, UNSATISFIED

# Along y = 1 lie a (x from 2 to 3), b (5 to 6) and c (8 to 9).
A, B, C = ({"name": name, "rectangle": [x, 0, x + 1, 2]} for name, x in zip("abc", (2, 5, 8), strict=True))
ARENA = {"bounds": [0, 0, 10, 4], "regions": [A, B, C], "events": ["e"]}
START, IN_A, IN_B, IN_C = (1, 1), (2.5, 1), (5.5, 1), (8.5, 1)
FLIP = "flip the event"


def word_of(text):
    return [letter(part) for part in text.split()]


@pytest.fixture
def files(tmp_path):
    """Write an arena and a trace. A move is a point to drive to at 1 m/s, seconds to rest, or FLIP."""

    def write(start, *moves, stop=True, **arena):
        rows = [(0.0, *start, 0)]
        for move in [*moves, *[0.5] * stop]:
            time, x, y, event = rows[-1]
            if move == FLIP:
                rows.append((time + 0.01, x, y, 1 - event))
            elif isinstance(move, tuple):
                rows.append((time + math.dist(move, (x, y)), *move, event))
            else:
                rows.append((time + move, x, y, event))
        content = {key: value for key, value in (ARENA | arena).items() if value is not None}
        (tmp_path / "arena.yaml").write_text(yaml.safe_dump(content))
        np.savetxt(tmp_path / "trace.csv", rows, delimiter=",", header="t,x,y,e", comments="")
        return tmp_path / "arena.yaml", tmp_path / "trace.csv"

    return write


def faults(files, formula, **options):
    return judge(files[0], formula, files[1], **options).faults


@pytest.mark.parametrize(
    ("formula", "word", "satisfied"),
    [(formula, word, verdict) for formula, words in VERDICTS.items() for word, verdict in words.items()],
)
def test_holds(formula, word, satisfied):
    prefix, _, cycle = map(word_of, word.partition(":"))
    assert holds(formula, prefix, cycle or prefix[-1:]) == satisfied


def test_holds_and_can_still_hold_agree_with_spots_own_checks():
    random, seen = np.random.default_rng(0), set()
    for formula in ["true", "false", "F(a & G !a)", *(random_formula(random) for _ in range(200))]:
        word = [oracle.letter_of(code, LABELS) for code in random.integers(16, size=5)]
        assert holds(formula, word[:2], word[2:]) == oracle.satisfies(formula, word[:2], word[2:]), formula
        text = ";".join("&".join("!" * (name not in one) + name for name in LABELS) for one in word)
        possible = spot.translate(formula).intersects(spot.parse_word(text + ";cycle{1}").as_automaton())
        assert can_still_hold(formula, word) == possible, formula
        seen.add(possible)
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("word", "wanted", "laps"),
    [
        ("_ a _", "a c", 0),
        ("_ a _ c", "a c", 1),
        ("a _ c", "a c", 1),  # the start letter counts
        ("_ a _ c _ a", "a c", 1),
        ("_ a _ c _ a _ c", "a c", 2),
        ("_ a _ c _ c _ a", "a c", 2),  # in any order
        ("_ a _ c ce e ae", "a c", 1),  # an event is no new visit to c
        ("_ a ae a _ a e _ a", "a c", 0),
        ("c ce c ce", "c", 1),
        ("s as s cs s as s cs", "a c s", 2),  # s never ceased
        ("s as s cs _ a _ c", "a c s", 1),  # s ceased, and did not come back
        ("_ a _ a _", "a !a", 2),
        ("_ a ab a _ b", "a&b !a", 1),
        ("_ a _", "", 0),
    ],
)
def test_count_laps(word, wanted, laps):
    assert count_laps(word_of(word), wanted.split()) == laps


def test_recurring_goals():
    goals = recurring_goals("(GF a & F d & G(F !b & F(c | d) & !e)) & G(a -> F b) & (GF e | G d)")
    assert set(map(spot.formula, goals)) == set(map(spot.formula, ["a", "!b", "c | d"]))
    with pytest.raises(ValueError, match="Boolean"):
        recurring_goals("GF(a & X b)")


def test_a_right_run_has_its_word_and_length(files):
    arena, trace = files(START, IN_A, FLIP, IN_B)
    assert judge(arena, "F(a & F b) & G !c", trace) == ([], word_of("_ a ae e be"), pytest.approx(4.5))


def test_a_robot_that_never_moves(files):
    assert faults(files(IN_A, stop=False), "G a") == []
    assert faults(files((0.1, 1)), "G !a") == [CONTACT]


def test_a_thin_region_between_two_rows_is_read(files):
    thin = {"name": "b", "rectangle": [1.5, 0, 1.51, 2]}
    assert faults(files(START, IN_A, regions=[A, thin]), "F a & G !b") == [UNSATISFIED]


@pytest.mark.parametrize(
    ("border", "word"), [(3.005, "a b"), (2.995, "a b"), (3.1, "a _ b"), (2.9, "a ab b")]
)
def test_borders_that_nearly_coincide_are_one(files, border, word):
    arena, trace = files(IN_A, IN_B, regions=[A, {"name": "b", "rectangle": [border, 0, 6, 2]}])
    assert judge(arena, "F b", trace).word == word_of(word)


def test_an_event_forbids_a_region_only_while_it_is_on(files):
    formula = "F b & G(e -> !a)"
    assert faults(files(START, FLIP, FLIP, IN_B), formula) == []
    assert faults(files(START, FLIP, IN_B), formula) == [UNSATISFIED]


def test_faults_of_motion(files):
    assert faults(files(START, IN_A, obstacles=[{"circle": [2, 1.31, 0.1]}]), "F a") == []
    assert faults(files(START, IN_A, obstacles=[{"circle": [2, 1.28, 0.1]}]), "F a") == [CONTACT]
    assert faults(files(START, (2.5, 0.15)), "F a") == [CONTACT]
    assert faults(files(START, IN_A), "F a", speed=0.8) == [TOO_FAST]
    assert faults(files(START, IN_A, stop=False), "F a") == [STILL_MOVING]


@pytest.mark.parametrize(("grey", "word"), [(0, "_ m _ b"), (205, "_ b")])
def test_maps_and_masks(files, tmp_path, grey, word):
    # The map is turned by a quarter, so that it spans 10 x 4 m with a block at x 4 to 4.5 and y 0 to 2.
    pixels = np.full((100, 40), 254, np.uint8)
    pixels[40:45, :20] = grey
    Image.fromarray(pixels).save(tmp_path / "map.png")
    meta = {"image": "map.png", "resolution": 0.1, "origin": [10, 0, math.pi / 2], "free_thresh": 0.25}
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(meta | {"occupied_thresh": 0.65}))
    floor = {"map": "map.yaml", "bounds": None}
    assert faults(files(START, (3, 2.25), (5.5, 2.25), IN_B, **floor), "F b") == []
    assert faults(files(START, (3, 2.15), (5.5, 2.15), IN_B, **floor), "F b") == [CONTACT]
    assert faults(files((-5, 1), **floor), "G !b") == [CONTACT]
    arena, trace = files(START, IN_B, regions=[B, {"name": "m", "mask": "map.yaml"}])
    assert judge(arena, "F b", trace).word == word_of(word)
    assert faults(files((12, 8), **floor, map_yaw="ignore"), "G !b") == []
    assert faults(files((12, 8), **floor), "G !b") == [CONTACT]


def test_a_patrol_ends_in_two_equal_laps(files):
    formula = "GF a & GF b & G !c"
    assert faults(files(START, IN_B, IN_A, IN_B), formula, patrol=True) == []
    assert faults(files(START, IN_B), formula, patrol=True) == [UNSATISFIED]
    assert faults(files(START, IN_A, START, IN_A, START), formula, patrol=True) == [UNSATISFIED]
    assert faults(files(START, IN_B, IN_A, IN_B, IN_C), formula, patrol=True) == [UNSATISFIED]


def test_laps_are_counted_with_events_in_the_word(files):
    formula = "GF a & GF b & G !c"
    run = files(START, FLIP, IN_B, FLIP, IN_A, FLIP, IN_B)
    assert faults(run, formula, laps=2) == []
    assert faults(run, formula, laps=1) == ["the lap count is 2, not 1"]
    assert faults(files(START, IN_B, FLIP, FLIP, IN_A), formula, laps=2) == ["the lap count is 1, not 2"]
    assert faults(files(START, IN_B, IN_A, IN_C), formula, laps=2) == [UNSATISFIED]


DWELLING = [A | {"dwell": 3}, B, C]


def test_unserved_visits(files):
    arena, trace = files(IN_A, 1, START, IN_A, 3, START, IN_A, 2, IN_B, regions=DWELLING)
    arena, trace = read_arena(arena), read_trace(trace, ["e"])
    first, last = unserved_visits(arena, trace, include_start=True)
    assert first.region.name == last.region.name == "a"
    assert (*first[1:], *last[1:]) == pytest.approx((0, 1.5, 1, 9.5, 12.5, 2), abs=0.01)
    assert unserved_visits(arena, trace) == [last]


@pytest.mark.parametrize(
    ("moves", "formula", "expected"),
    [
        ((START, IN_A, 3, IN_B), "F(a & F b)", []),
        ((START, IN_A, 2.5, IN_B), "F(a & F b)", [SKIPPED_DWELL]),
        ((START, IN_A, 2, START, IN_A, 2, IN_B), "F(a & F b)", [SKIPPED_DWELL]),  # two visits do not add up
        ((IN_A, IN_B), "F(a & F b)", [SKIPPED_DWELL]),  # owed at the start
        ((START, IN_A), "F a", [SKIPPED_DWELL]),  # owed at the end
        ((START, IN_B), "F b", []),  # only passing through
        ((START, IN_B), "X X X b", []),
        ((START, IN_B), "F b & G !a", [UNSATISFIED]),  # passing through still breaks a rule
    ],
)
def test_dwells(files, moves, formula, expected):
    assert faults(files(*moves, regions=DWELLING), formula) == expected


def test_another_region_keeps_the_label_of_an_unserved_one(files):
    hall = {"labels": ["a"], "rectangle": [2.2, 0, 2.8, 2]}
    assert faults(files(START, IN_B, regions=[*DWELLING, hall]), "F(a & F b)") == []


@pytest.mark.parametrize("ending", [{"laps": 2}, {"patrol": True}])
def test_a_patrol_owes_the_dwell_on_every_lap(files, ending):
    for second, expected in [(3, []), (1, [SKIPPED_DWELL])]:
        run = files(START, IN_A, 3, IN_B, IN_A, second, IN_B, regions=DWELLING)
        assert faults(run, "GF a & GF b", **ending) == expected


def test_command_line(files, capsys):
    arena, trace = map(str, files(START, IN_B))
    assert main([arena, "GF a & GF b", trace, "--laps", "1"]) == 0
    assert capsys.readouterr().out == "_ a _ b (4.50 m)\nright\n"
    assert main([arena, "F c", trace]) == 1
    assert UNSATISFIED in capsys.readouterr().out
    for arguments, message in [
        ([arena, "F d", trace], "not in the arena"),
        ([arena, "F (", trace], "cannot read the formula"),
        ([arena, "F a", trace, "--laps", "2"], "GF p"),
        ([arena, "F a", arena], "no column t"),
        ([trace, "F a", trace], "`bounds` or `map`"),
    ]:
        assert main(arguments) == 2
        assert message in capsys.readouterr().err
