"""The records of the planner and the labeler, on disks that fail them."""

import resource
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from small_arenas import planner_for
from upset_run import UpsetRun

from comp_ltl_ros.errors import Code, InputError
from comp_ltl_ros.mission.searching import plan_for
from comp_ltl_ros.mission.state import Note
from comp_ltl_ros.record import history, letters, missions, store
from comp_ltl_ros.record.gaps import TimedState, is_certain
from comp_ltl_ros.record.letters import RecordedLabeler
from comp_ltl_ros.record.missions import MissionRecord
from comp_ltl_ros.record.site import Closing, site_of
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State

BOUNDS, REGIONS = [0, 0, 10, 2], {"a": [2, 0, 3, 2], "b": [8, 0, 9, 2]}


@pytest.fixture(scope="module")
def planner():
    return planner_for(BOUNDS, REGIONS, events=["closed"])


@pytest.fixture
def run(planner, tmp_path):
    """A mission that has made the first of its two visits, with an event raised."""
    run = UpsetRun(planner, "F(a & F b)", (1, 1), tmp_path, laps=0, patience=300)
    run.set_event("closed", True)
    run.go(3)
    yield run
    run.close()


@contextmanager
def no_room_on_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def after_restart(run, planner=None):
    """Return the mission that a new planner takes up, and what it says of it."""
    run.close()
    record = MissionRecord(run.folder)
    with closing(record.store):
        return record.unfinished(planner or run.planner, 300), record.status()


@contextmanager
def restarted_labeler(run):
    run.close()
    labeler = RecordedLabeler(run.planner.roadmap.arena, run.planner.roadmap.robot, run.folder)
    with closing(labeler.store):
        yield labeler


def test_a_mission_is_taken_up_with_its_progress_and_its_events(run):
    left, status = after_restart(run)
    assert left.state.progress == run.runner.state.progress
    assert (status["phase"], status["word"]) == ("paused", [[], ["closed"], ["a", "closed"], ["closed"]])
    with restarted_labeler(run) as labeler:
        assert labeler.raised == {"closed"}
        assert labeler.fault() is None


def test_a_full_disk_stops_no_mission(run):
    with no_room_on_disk():
        run.go(20)
    status = run.record.status()
    assert status["code"] == "OK"
    assert "cannot be written" in status["warning"]


def test_a_record_that_has_caught_up_is_whole(run):
    with no_room_on_disk():
        run.set_event("closed", False)
    run.pause()
    left, status = after_restart(run)
    assert left.word == list(run.runner.word)
    assert "warning" not in status


def test_a_record_that_missed_a_write_is_not_resumed(run):
    with no_room_on_disk():
        run.set_event("closed", False)
    left, status = after_restart(run)
    assert left is None
    assert status["code"] == "BAD_RECORD"
    assert "out of date" in status["message"]
    with restarted_labeler(run) as labeler:
        assert "unknown whether closed is on or off" in str(labeler.fault())
    with restarted_labeler(run) as labeler:
        assert labeler.fault().code is Code.BAD_RECORD
        labeler.set_event("closed", False)
        assert labeler.fault() is None


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: b"not a database" * 500,
    "one value changed": lambda content: content.replace(b'"arena":"', b'"arena":\t'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_named_and_never_resumed(run, damage):
    run.close()
    for file in (run.folder / history.FILE, run.folder / letters.FILE):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    left, status = after_restart(run)
    assert left is None
    assert "damaged" in status.get("warning", "") + status.get("message", "")
    with restarted_labeler(run) as labeler:
        assert "damaged" in str(labeler.fault())


def test_a_later_format_is_refused_and_left_alone(run):
    run.close()
    with closing(sqlite3.connect(file := run.folder / history.FILE)) as database:
        database.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    content = file.read_bytes()
    with pytest.raises(InputError, match="this release reads 2"):
        MissionRecord(run.folder)
    assert file.read_bytes() == content


def test_a_record_of_format_1_is_read_and_its_mission_is_taken_up(planner, tmp_path):
    for dump in Path(__file__).with_name("record_format_1").glob("*.sql"):
        with closing(sqlite3.connect(tmp_path / f"{dump.stem}.sqlite")) as database:
            database.executescript(dump.read_text())
        (tmp_path / f"{dump.stem}.complete").touch()
    assert history.left_behind(tmp_path, history.status)["formula"] == "F(a & F b)"
    labeler = RecordedLabeler(planner.roadmap.arena, planner.roadmap.robot, tmp_path)
    with closing(labeler.store):
        assert (labeler.raised, labeler.catching_up, labeler.fault()) == ({"closed"}, True, None)
    record = MissionRecord(tmp_path)
    with closing(record.store):
        record.restore_site(planner.roadmap.arena)
        left = record.unfinished(planner, 300)
        assert [leg.letter for leg in plan_for(planner, left.mission, left.state).legs] == [{"b"}]
        assert [mission.get("code") for mission in record.history()["missions"]] == ["OK", None]
        assert "warning" not in record.status()
        assert record.store.rows("PRAGMA user_version") == [(store.FORMAT,)]


@contextmanager
def record_with_cargo(folder, most=2):
    arena = parse_arena({"bounds": BOUNDS, "counters": {"cargo": {"max": most}}})
    record = MissionRecord(folder)
    with closing(record.store):
        yield record, record.restore_site(arena)


def test_a_count_is_kept_unless_it_was_not_written_or_no_longer_fits(tmp_path):
    with record_with_cargo(tmp_path) as (record, site):
        record.set_counter(site.arena, "cargo", 2)
    assert history.left_behind(tmp_path, history.status)["counters"] == {"cargo": 2}
    with record_with_cargo(tmp_path, most=1) as (record, site):
        assert record.work.fault().code is Code.BAD_RECORD
        with pytest.raises(InputError, match="from 0 to 1"):
            record.set_counter(site.arena, "cargo", 2)
        record.set_counter(site.arena, "cargo", 1)
        assert record.work.fault() is None
        with no_room_on_disk():
            record.set_counter(site.arena, "cargo", 0)
    with record_with_cargo(tmp_path) as (record, _):
        assert "comp-ltl counter" in str(record.work.fault())


@pytest.mark.parametrize(
    ("closed", "cause"),
    [
        (Closing("c"), "no region c"),
        (Closing("a", circle=(5, 1, 1)), "already a name"),
        (Closing("c", circle=(5, 1, 0)), "radius must be positive"),
        (Closing("c", circle=(5, 1, float("nan"))), "finite"),
        (Closing("c", rectangle=(1, 2)), "xmin, ymin"),
        (Closing("c", (0, 0, 1, 1), (5, 1, 1)), "exactly one"),
        (Closing("c", rectangle=(20, 0, 21, 1)), "covers no floor"),
        (Closing("", circle=(5, 1, 1)), "a name needs"),
    ],
)
def test_a_bad_closing_is_refused(planner, closed, cause):
    with pytest.raises(InputError, match=cause):
        site_of(planner.roadmap.arena).closed(closed)


def test_a_record_in_use_is_not_read(run):
    with pytest.raises(store.InUseError):
        history.left_behind(run.folder, history.status)


def test_a_mission_is_not_resumed_in_another_arena(run):
    left, status = after_restart(run, planner_for(BOUNDS, REGIONS, [[5, 0, 5.1, 1]], events=["closed"]))
    assert left is None
    assert "the arena has changed" in status["message"]


def test_the_size_is_bounded_and_the_progress_outlasts_the_entries(run, monkeypatch):
    monkeypatch.setattr(missions, "MAX_BYTES", 200_000)
    for number in range(2_000):
        run.record.update(run.runner.state, [Note(number, "plan", "long " * 200)], run.cursor)
    entries = run.record.history(1)["entries"]
    assert entries[-1]["time"] == 1_999
    left, _ = after_restart(run)
    assert left.state.progress == run.runner.state.progress
    assert (run.folder / history.FILE).stat().st_size < 220_000


@pytest.mark.parametrize(
    ("start", "end", "certain"),
    [
        (State(1, 1), (1, 1), True),
        (State(1, 1), (5, 1), False),  # carried off
        (State(5, 1, vx=1), (5.4, 1), True),
        (State(1.8, 1, vx=1), (2.2, 1), True),  # every way there crosses the one border
        (State(1.9, 1, vx=1), (1.9, 1.3), False),  # it may have swung through a
    ],
)
def test_letters_over_a_gap_are_certain_only_if_braking_explains_it(planner, start, end, certain):
    roadmap, poses = planner.roadmap, (TimedState(0, start), TimedState(5, State(*end)))
    assert is_certain(roadmap.cells, roadmap.robot, *poses) == certain
