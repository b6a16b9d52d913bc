"""The planner's record: each mission's history, enough of the latest to take it up again, and the work."""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Point
from comp_ltl_ros.mission.progress import Progress
from comp_ltl_ros.mission.request import Request, read_mission
from comp_ltl_ros.mission.state import Acted, MissionState, Note, Outcome, Phase
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.record import history
from comp_ltl_ros.record.history import Summary
from comp_ltl_ros.record.letters import Cursor
from comp_ltl_ros.record.site import Site, site_of
from comp_ltl_ros.record.store import Store, checked, with_checksum
from comp_ltl_ros.record.work import Work
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter, spell

MAX_BYTES = 20_000_000  # past this, the oldest entries go, and the missions that have none left
TRIMMED_AT_ONCE = 100  # entries
LONGEST_TEXT = 2_000  # characters of an entry
DWELL_SAVED_EVERY = 1.0  # seconds


@dataclass(frozen=True)
class Snapshot:
    mission: int
    formula: str  # as it was sent
    laps: int
    arena: str  # its digest
    automata: str  # their digest: the numbers of states mean nothing in another translation
    progress: Progress
    cursor: Cursor  # the last letter that the progress includes
    point: Point
    time: float
    began: float
    within: tuple[tuple[float, str], ...] = ()
    prefer: tuple[tuple[float, str], ...] = ()
    added: tuple[Request, ...] = ()

    @property
    def request(self) -> Request:
        return Request(self.formula, self.laps, self.within, self.prefer)


class Unfinished(NamedTuple):
    """A mission that an earlier planner left. It is paused, and has yet to read what follows `cursor`."""

    mission: Mission
    state: MissionState
    word: list[Letter]
    cursor: Cursor


_SNAPSHOTS, _WORKS = TypeAdapter(Snapshot), TypeAdapter(Work)


class MissionRecord:
    """A mission's progress and the `work` are written together, so they never disagree about an action."""

    def __init__(self, folder: Path) -> None:
        self.store = Store(folder / history.FILE, history.SCHEMA)
        self.latest: Summary | None = next(iter(history.summaries(self.store.rows, 1)), None)
        self._snapshot: Snapshot | None = None  # of the latest mission, while it is open
        self._unwritten: list[Note] = []
        self._arena: Arena | None = None  # of the open mission
        self._began = 0.0  # the latest mission, by the poses' clock
        stored = [checked(content) for (content,) in self.store.rows("SELECT content FROM work")]
        if None in stored:
            self.store.lost = self.store.lost or f"the record {self.store.path} is damaged"
        self.work = self._written_work = _WORKS.validate_json(stored[0]) if stored and stored[0] else Work()

    def status(self) -> dict[str, Any]:
        return self._with_work(history.status(self.store.rows, self.latest))

    def history(self, mission: int | None = None) -> dict[str, Any]:
        return self._with_work(history.history(self.store.rows, self.latest, mission))

    def restore_site(self, file: Arena) -> Site:
        """Return an arena file with the recorded closings, and fit the counters to it."""
        site = site_of(file, self.work.closings)
        self.work = self.work.at(site, lost=bool(self.store.lost))
        return site

    def move_to(self, site: Site, mission: Mission | None) -> None:
        """Go over to another site. If a mission goes along, its next `update` writes both."""
        self.work = self.work.at(site)
        if mission:
            self.amend(mission)
        else:
            self._write([])

    def set_counter(self, arena: Arena, name: str, value: int) -> None:
        if self._snapshot or self.work.action:
            cause = (
                "a mission is running; stop it"
                if self._snapshot
                else "an action is open; wait for its outcome"
            )
            raise InputError(f"{cause} before you set a counter")
        self.work = self.work.with_count(arena, name, value)
        self._write([])

    def note_answer(self, answer: Acted, arena: Arena, time: float) -> None:
        """Take an outcome of the open action. With a mission, its next `update` writes that."""
        action = self.work.action
        assert action is not None
        if answer.outcome is Outcome.UNKNOWN:
            self.work = replace(self.work, action=replace(action, unknown=True))
        else:
            self.work = self.work.settled(arena, done=answer.outcome is Outcome.DONE)
        if self._snapshot is None:
            self._began, said = action.began, f": {answer.message}" if answer.message else ""
            note = Note(time, "action", f"{action.intent.action} {answer.outcome.value}{said}")
            self._write([note, *self._counter_notes(time)])

    def amend(self, mission: Mission, *added: Request) -> None:
        """Take what has become of the running mission. Its next `update` writes that."""
        if (saved := self._snapshot) and self.latest:
            self.latest = replace(self.latest, formula=str(mission.formula), laps=mission.laps)
            self._arena = arena = mission.roadmap.arena
            self._snapshot = replace(
                saved, arena=arena.digest, automata=mission.digest, added=saved.added + added
            )

    def begin(self, request: Request, mission: Mission, state: MissionState, cursor: Cursor) -> None:
        number, progress = self.latest.id + 1 if self.latest else 1, state.progress
        self.latest = Summary(number, str(mission.formula), mission.laps, time.time(), state.phase.value)
        self._snapshot = Snapshot(
            number,
            request.formula,
            request.laps,
            mission.roadmap.arena.digest,
            mission.digest,
            progress,
            cursor,
            state.point,
            state.time,
            state.time,
            request.within,
            request.prefer,
        )
        self._unwritten, self.store.lost, self._began = [], "", state.time
        self._arena = mission.roadmap.arena
        self._write([Note(state.time, "letter", spell(progress.letter), progress.letter)])

    def update(self, state: MissionState, notes: Sequence[Note], cursor: Cursor) -> None:
        """Take the latest mission's next state. One that differs only in the position is not written."""
        saved, summary, progress = self._snapshot, self.latest, state.progress
        if saved is None or summary is None or self._arena is None:
            return
        if not notes and state.phase.value == summary.phase and not _worth_saving(saved.progress, progress):
            return
        cause = next((note.text for note in notes if note.kind == "paused"), summary.message)
        message = cause if state.phase is Phase.PAUSED else ""
        self.latest = replace(summary, phase=state.phase.value, laps_done=progress.laps, message=message)
        self._snapshot = replace(saved, progress=progress, cursor=cursor, point=state.point, time=state.now)
        self.work = self.work.after(self._arena, progress, self._began)
        notes = [*notes, *self._counter_notes(state.now)]
        if state.phase is Phase.ENDED:
            self._end(state.error, notes, state.now)
        else:
            self._write(notes)

    def unfinished(self, planner: Planner, patience: float) -> Unfinished | None:
        """Return the mission to hold as paused. One that cannot be taken up is ended, with the cause."""
        if self.latest is None or self.latest.phase == Phase.ENDED.value:
            self._write([])
            return None
        try:
            saved = self._snapshot = self._saved_snapshot(self.latest)
            self._arena, self._began = planner.roadmap.arena, saved.began
            if saved.arena != planner.roadmap.arena.digest:
                raise MissionError("the arena has changed", Code.BAD_INPUT)
            mission = read_mission(planner, saved.request, saved.added, patience=patience)
            if saved.automata != mission.digest:
                raise MissionError("its formula is now translated differently", Code.BAD_RECORD)
        except MissionError as error:
            self._end(MissionError(f"the mission cannot be resumed: {error}", error.code), [], None)
            return None
        state = MissionState(
            saved.progress,
            saved.point,
            saved.time,
            Phase.PAUSED,
            plans=1,
            awaits_answer=self.work.awaits_answer,
        )
        self.update(state, [Note(saved.time, "paused", "the planner node was restarted")], saved.cursor)
        word = [frozenset(labels) for labels in history.word_of(self.store.rows, saved.mission)]
        return Unfinished(mission, state, word, saved.cursor)

    def _counter_notes(self, when: float) -> list[Note]:
        before = self._written_work.counters
        changed = {
            name: count for name, count in self.work.counters.items() if count != before.get(name, count)
        }
        return [Note(when, "counter", f"{name} {count}") for name, count in changed.items()]

    def _with_work(self, answer: dict[str, Any]) -> dict[str, Any]:
        return history.with_warning(answer | self.work.fields(), self.store.trouble or self.store.lost)

    def _saved_snapshot(self, summary: Summary) -> Snapshot:
        if self.store.lost:
            raise MissionError(self.store.lost, Code.BAD_RECORD)
        for (stored,) in self.store.rows("SELECT content FROM snapshot"):
            if (content := checked(stored)) and (
                saved := _SNAPSHOTS.validate_json(content)
            ).mission == summary.id:
                return saved
        raise MissionError(f"its progress in the record {self.store.path} is damaged", Code.BAD_RECORD)

    def _end(self, error: MissionError | None, notes: Sequence[Note], when: float | None) -> None:
        assert self.latest is not None
        code, message = (error.code, str(error)) if error else (Code.OK, "done")
        self.latest = replace(self.latest, phase=Phase.ENDED.value, code=code.name, message=message)
        last_saved = self._snapshot.time if self._snapshot else 0.0
        ending = Note(last_saved if when is None else when, "ending", f"{code.name}: {message}")
        self._write([*notes, ending], ended=True)
        self._snapshot = None

    def _write(self, notes: Sequence[Note], *, ended: bool = False) -> None:
        """Entries that a full disk refuses are kept, up to a bound, for the next write."""
        summary, saved = self.latest, self._snapshot
        self._unwritten = [*self._unwritten, *notes][-history.MOST_ENTRIES :]
        work_changed, self._written_work = self.work != self._written_work, self.work
        with self.store.writing(durable=ended or work_changed) as database:
            if work_changed or self.store.trouble or self.store.lost:
                row = with_checksum(_WORKS.dump_json(self.work)), json.dumps(self.work.fields())
                database.execute("REPLACE INTO work VALUES (1, ?, ?)", row)
            if summary is None:
                return
            if self.store.trouble:
                _close_earlier(database, summary.id)
            database.execute("REPLACE INTO missions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", astuple(summary))
            rows = [_entry(summary.id, note, self._began) for note in self._unwritten]
            database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)
            content = with_checksum(_SNAPSHOTS.dump_json(saved)) if saved and not ended else None
            database.execute("REPLACE INTO snapshot VALUES (1, ?)", [content])
            _trim(database, summary.id)
        if not self.store.trouble:
            self._unwritten = []


def _worth_saving(saved: Progress, now: Progress) -> bool:
    if saved is now:
        return False
    return now.dwelt - saved.dwelt >= DWELL_SAVED_EVERY or replace(now, dwelt=saved.dwelt) != saved


def _entry(mission: int, note: Note, began: float) -> tuple[object, ...]:
    labels = None if note.letter is None else json.dumps(sorted(note.letter))
    return mission, round(note.time - began, 3), note.kind, note.text[:LONGEST_TEXT], labels


def _close_earlier(database: sqlite3.Connection, latest: int) -> None:
    database.execute(
        "UPDATE missions SET phase = ?1, code = ?2, message = ?3 WHERE id < ?4 AND phase != ?1",
        [Phase.ENDED.value, Code.BAD_RECORD.name, "its ending could not be recorded", latest],
    )


def _trim(database: sqlite3.Connection, latest: int) -> None:
    size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
    while database.execute(size + "pragma_page_size").fetchone()[0] > MAX_BYTES:
        oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
        trimmed = database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", [TRIMMED_AT_ONCE])
        first_kept = "coalesce((SELECT min(mission) FROM entries), ?)"
        database.execute(f"DELETE FROM missions WHERE id < {first_kept}", [latest])
        if not trimmed.rowcount:
            return
