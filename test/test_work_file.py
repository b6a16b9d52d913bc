"""The keys for work in arena files."""

import pytest

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.world.arena import load_arena, with_closing
from comp_ltl_ros.world.shapes import circle

SITE = """bounds: [0, 0, 9, 5]
obstacles: [{rectangle: [0, 0, 1, 1]}]
events: [alarm]
rules: G !lobby
regions:
  - {name: store, rectangle: [0, 0, 3, 3], stop: [2, 2, 1.57]}
  - {name: lobby, rectangle: [3, 0, 6, 5], one_way: 0, max_speed: 0.3, cost: 2}
counters:
  cargo: {start: 1, max: 2}
actions:
  load: {at: store, needs: "!alarm", changes: {cargo: +1}, seconds: 5}
"""


@pytest.fixture
def load(tmp_path):
    def edited(old="", new=""):
        assert old in SITE
        (tmp_path / "site.yaml").write_text(SITE.replace(old, new, 1))
        return load_arena(tmp_path / "site.yaml")

    return edited


def test_every_key_is_read(load):
    arena = load()
    (store, lobby), (action,) = arena.regions, arena.actions
    assert (store.stop, lobby.one_way, lobby.max_speed, lobby.cost) == ((2, 2, 1.57), 0, 0.3, 2)
    assert [str(formula) for formula in (*arena.rules, action.at, action.needs)] == [
        "G !lobby",
        "store",
        "!alarm",
    ]
    assert (arena.counters, action.changes, action.seconds) == ((("cargo", 1, 2, False),), (("cargo", 1),), 5)
    assert arena.propositions == {"store", "lobby", "alarm", "cargo", "load"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("G !lobby", "G !loby", "line 4, rules.*did you mean lobby"),
        ("[2, 2, 1.57]", "[4, 2]", r"line 6, regions\[0\].stop: .* outside store"),
        ("[2, 2, 1.57]", "[0.5, 0.5]", "line 6.*not on the free floor"),
        ("1.57", "90", "line 6.*90 degrees are 1.57"),
        ("one_way: 0", "one_way: true", "line 7.*as a yaw in radians"),
        ("max_speed: 0.3", "max_speed: 0", "line 7.*max_speed"),
        ("cost: 2", "cost: 0.5", "line 7.*cost"),
        ("start: 1", "start: 3", "line 9, counters.cargo: the start of 3 is above"),
        ("max: 2", "max: 2.5", "line 9, counters.cargo.max"),
        ("  cargo: {", "  store: {", "line 9.*already the name of a region"),
        ("  load:", "  alarm:", "line 11.*already the name of an event"),
        ("at: store", "at: F store", "line 11, actions.load.at: this must be Boolean"),
        ("at: store, ", "", "line 11, actions.load.at: this is missing"),
        ('"!alarm"', "load", "line 11.*use a counter"),
        ('"!alarm"', "!alarm ", "line 11.*quotes"),
        ("cargo: +1", "crago: 1", "line 11.*there is no counter crago"),
        ("cargo: +1", "cargo: -3", "line 11.*cannot change by -3"),
        ("seconds: 5", "secs: 5", "line 11.*did you mean seconds"),
        ("events", "speed_mask: lost.yaml\nevents", "line 3, speed_mask: there is no file"),
    ],
)
def test_a_wrong_key_is_named_with_its_place(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(old, new)


def test_arenas_that_differ_in_their_work_differ_in_their_digest(load):
    edits = [
        ("", ""),
        ("G !lobby", "G !store"),
        ("1.57", "0"),
        ("cost: 2", "cost: 3"),
        ("max: 2", "max: 3"),
        ("5}", "6}"),
    ]
    arenas = [
        *(load(*edit) for edit in edits),
        with_closing(load(), "store"),
        with_closing(load(), "spill", circle(7, 2, 1)),
    ]
    assert len({arena.digest for arena in arenas}) == len(arenas)
