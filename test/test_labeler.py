import numpy as np
import pytest

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.mission.labeler import SETTLE_POSES, Labeler
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.cells import Cells, spell

ARENA = parse_arena(
    {
        "bounds": [0, 0, 10, 2],
        "regions": [
            {"name": "thin", "rectangle": [1, 0, 1.02, 2]},
            {"name": "a", "rectangle": [3, 0, 5, 2]},
            {"name": "b", "rectangle": [5, 0, 7, 2]},
        ],
        "events": ["alarm"],
    }
)


@pytest.fixture
def labeler():
    return Labeler(Cells(ARENA), ARENA.events, max_speed=1.0)


def word(labeler, xs):
    return [spell(r.letter) for step, x in enumerate(xs) for r in labeler.move((x, 1), step * 0.1)]


def test_a_thin_region_between_two_poses_is_not_jumped(labeler):
    assert word(labeler, [0.95, 1.05]) == ["_", "thin", "_"]


def test_a_first_crossing_is_reported_however_shallow(labeler):
    assert word(labeler, [2.95, 3.001]) == ["_", "a"]


def test_noise_on_a_border_writes_no_letters(labeler):
    xs = np.linspace(4.9, 5.1, 60) + np.random.default_rng(0).uniform(-0.012, 0.012, 60)
    assert np.count_nonzero(np.diff(xs > 5)) > 1
    assert word(labeler, xs) == ["a", "b"]


def test_a_shallow_return_counts_once_it_lasts(labeler):
    assert word(labeler, [4.95, 5.01, *[4.99] * (SETTLE_POSES - 1)]) == ["a", "b"]
    assert labeler.point == (5.01, 1)
    assert word(labeler, [4.99]) == ["a"]


def test_a_return_by_the_margin_counts_at_once(labeler):
    assert word(labeler, [4.95, 5.05, 4.95, 5.05]) == ["a", "b", "a", "b"]


def test_a_return_from_deep_inside_counts_however_shallow(labeler):
    assert word(labeler, [4.95, 5.01, 5.1, 5.01, 4.999]) == ["a", "b", "a"]


def test_an_event_is_a_letter_and_reveals_a_held_return(labeler):
    word(labeler, [4.95, 5.01, 4.99])
    assert [spell(r.letter) for r in labeler.set_event("alarm", True, 1.0)] == ["a", "a+alarm"]
    assert labeler.set_event("alarm", True, 2.0) == []


def test_an_event_set_before_the_first_pose_is_in_the_first_letter(labeler):
    assert labeler.set_event("alarm", True, 0.0) == []
    assert word(labeler, [4]) == ["a+alarm"]


def test_an_unknown_event_is_refused_with_the_known_ones(labeler):
    with pytest.raises(InputError, match="no event alarn; its events are alarm"):
        labeler.set_event("alarn", True, 0.0)


def test_the_letters_along_a_jump_are_guesses(labeler):
    labeler.move((2, 1), 0.0)
    assert [(spell(r.letter), r.guessed) for r in labeler.move((6, 1), 0.1)] == [("a", True), ("b", False)]
