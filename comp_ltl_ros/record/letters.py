"""The labeler's record: its word goes on across a restart, and its events keep their values.

Letters are numbered within a session. A session lasts for as long as no letter can have been missed.
"""

import itertools
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from comp_ltl_ros.control.estimator import PoseFilter
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.labeler import Labeler, Reading
from comp_ltl_ros.record.gaps import TimedState, is_certain, stays
from comp_ltl_ros.record.site import Closing, Site, site_of
from comp_ltl_ros.record.store import Store, checked, with_checksum
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Cells
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import Robot

FILE = "labeler.sqlite"
SCHEMA = """
    CREATE TABLE IF NOT EXISTS snapshot (id INTEGER PRIMARY KEY, content BLOB);
    CREATE TABLE IF NOT EXISTS letters (sequence INTEGER PRIMARY KEY, content BLOB)
"""
KEPT_LETTERS = 256  # for a planner that was down while they were written
SAVE_PERIOD = 0.035  # seconds between two saves of a moving robot's pose


class Cursor(NamedTuple):
    """The place of a letter in the labeler's word."""

    session: int
    sequence: int

    @property
    def next(self) -> "Cursor":
        return Cursor(self.session, self.sequence + 1)

    def includes(self, other: "Cursor") -> bool:
        """Say whether a reader that has come this far has read the other letter."""
        return other.session == self.session and other.sequence <= self.sequence


class Numbered(NamedTuple):
    cursor: Cursor
    reading: Reading


@dataclass(frozen=True)
class Snapshot:
    arena: str  # its digest
    cursor: Cursor
    pose: tuple[float, ...] | None  # the time, and then the state
    raised: frozenset[str]  # the events that are on
    unknown: frozenset[str]  # those whose values a damaged record has lost
    closings: tuple[Closing, ...] = ()


_SNAPSHOTS, _LETTERS = TypeAdapter(Snapshot), TypeAdapter(Numbered)


class RecordedLabeler:
    """Every letter that it returns has been recorded first.

    After a restart it holds poses and events back until `catch_up` is called. Its `site` is then the
    arena with the closings that it last had.
    """

    def __init__(self, arena: Arena, robot: Robot, folder: Path) -> None:
        self.store = Store(folder / FILE, SCHEMA)
        self.site, self._robot = site_of(arena), robot
        self.poses = PoseFilter(robot.pose_error or 0.0, arena.floor)
        self.poses.warm_up()
        self._reported_error = 0.0
        self._pose: TimedState | None = None  # the latest, at a point where the letter is true
        self._saved_pose: TimedState | None = None
        self._held_poses: list[TimedState] = []
        self._held_events: list[tuple[str, bool]] = []
        self._kept: list[Numbered] = []
        self.raised = self._unknown = frozenset[str]()
        self._lost = "the record was lost before an earlier start"
        self._restore()

    @property
    def catching_up(self) -> bool:
        return bool(self._kept)

    @property
    def gap_is_certain(self) -> bool:
        """Whether the letters since the restart are known even without a trail."""
        return bool(self._held_poses) and self._bridges(self._held_poses[:1])

    def fault(self) -> MissionError | None:
        if not self._unknown:
            return None
        names = ", ".join(sorted(self._unknown))
        cause = f"it is unknown whether {names} is on or off, since {self._lost}"
        return MissionError(f"{cause}; set each with `comp-ltl event NAME on|off`", Code.BAD_RECORD)

    def move(self, pose: TimedState, reported_error: float = 0.0) -> list[Numbered]:
        self._reported_error = reported_error
        if self.catching_up:
            self._held_poses.append(pose)
            return []
        letters, saved, now = self._read(pose), self._saved_pose, self._pose
        assert now is not None
        if (
            letters
            or not saved
            or not (stays(saved.state, now.state) or 0 <= now.time - saved.time < SAVE_PERIOD)
        ):
            self._save(letters)
        return letters

    def set_event(self, name: str, value: bool) -> list[Numbered]:
        self.labeler.check_event(name)
        raised = self.raised | {name} if value else self.raised - {name}
        if raised == self.raised and name not in self._unknown and not self.store.trouble:
            return []
        self.raised, self._unknown = raised, self._unknown - {name}
        if self.catching_up:
            self._held_events.append((name, value))
        letters = [] if self.catching_up else self._read_event(name, value)
        self._save(letters, durable=True)
        return letters

    def catch_up(self, trail: Iterable[TimedState] = ()) -> list[Numbered]:
        """Read the poses that another node saw meanwhile, and then those held back.

        Return the session's kept letters and the new ones. If any may be missing, a new session begins.
        """
        assert self._pose is not None
        (since, _), (until, _) = self._pose, self._held_poses[0]
        missed = [pose for pose in trail if since < pose.time < until]
        repeated, poses = self._kept, missed + self._held_poses
        if not self._bridges(poses[: len(missed) + 1]):
            self._begin_session()
            repeated, poses = [], self._held_poses[-1:]
        letters = [letter for pose in poses for letter in self._read(pose)]
        changes = [*self._held_events, *((name, name in self.raised) for name in self._arena.events)]
        letters += [letter for change in changes for letter in self._read_event(*change)] if repeated else []
        self._kept, self._held_poses, self._held_events = [], [], []
        self._save(letters)
        return repeated + letters

    def take_up(self, site: Site, cells: Cells) -> list[Numbered]:
        """Go on in another arena. Its first letter is returned even if the labels have not changed."""
        self.site, self._cells = site, cells
        self._unknown = self._unknown.intersection(site.arena.events)
        self.poses.use(site.arena.floor)
        if self.catching_up:
            self._kept, self._held_poses, self._held_events, self._pose = [], [], [], None
            self._begin_session()
        self.labeler = self._labeler_with(self.raised)
        pose = self._pose
        letters = self._numbered(self.labeler.move(pose.state[:2], pose.time)) if pose else []
        self._save(letters, durable=True)
        return letters

    @property
    def _arena(self) -> Arena:
        return self.site.arena

    def _bridges(self, poses: list[TimedState]) -> bool:
        assert self._pose is not None
        steps = itertools.pairwise([self._pose, *poses])
        return all(is_certain(self._cells, self._robot, before, after) for before, after in steps)

    def _begin_session(self) -> None:
        self.cursor = Cursor(secrets.randbits(63), 0)
        self.labeler = self._labeler_with(self.raised)

    def _labeler_with(self, raised: frozenset[str]) -> Labeler:
        labeler = Labeler(self._cells, self._arena.events, max_speed=self._robot.max_speed)
        for name in raised.intersection(self._arena.events):
            labeler.set_event(name, True, 0.0)
        return labeler

    def _restore(self) -> None:
        stored = [checked(content) for (content,) in self.store.rows("SELECT content FROM snapshot")]
        saved = None
        if self.store.lost or None in stored:
            self._lost = self.store.lost or f"the record {self.store.path} is damaged"
            self._unknown = frozenset(self._arena.events)
        elif stored:
            saved = _SNAPSHOTS.validate_json(stored[0] or b"")
            self.raised, self._unknown = saved.raised, saved.unknown.intersection(self._arena.events)
            self.site = site_of(self.site.file, saved.closings)
        self._cells = Cells(self._arena)
        self._begin_session()
        if saved and saved.arena == self._arena.digest and saved.pose:
            self._continue_session(saved.cursor, TimedState(saved.pose[0], State(*saved.pose[1:])))
        self._save([])

    def _continue_session(self, cursor: Cursor, pose: TimedState) -> None:
        stored = [checked(row[0]) for row in self.store.rows("SELECT content FROM letters ORDER BY sequence")]
        kept = [_LETTERS.validate_json(content) for content in stored if content]
        if not kept or kept[-1].cursor != cursor:
            return
        labeler = self._labeler_with(kept[-1].reading.letter)
        labeler.move(pose.state[:2], pose.time)
        if labeler.letter == kept[-1].reading.letter:
            self.cursor, self.labeler, self._pose, self._kept = cursor, labeler, pose, kept

    def _read(self, pose: TimedState) -> list[Numbered]:
        estimate = self.poses.update(*pose, self._reported_error)
        letters = self._numbered(self.labeler.move(estimate[:2], pose.time, exact=self.poses.exact))
        x, y = self.labeler.point
        self._pose = TimedState(pose.time, estimate._replace(x=x, y=y))
        return letters

    def _read_event(self, name: str, value: bool) -> list[Numbered]:
        letters = self._numbered(self.labeler.set_event(name, value, self._pose.time if self._pose else 0.0))
        if self._pose:
            x, y = self.labeler.point
            self._pose = self._pose._replace(state=self._pose.state._replace(x=x, y=y))
        return letters

    def _numbered(self, readings: list[Reading]) -> list[Numbered]:
        letters = []
        for reading in readings:
            self.cursor = self.cursor.next
            letters.append(Numbered(self.cursor, reading))
        return letters

    def _save(self, letters: list[Numbered], *, durable: bool = False) -> None:
        pose = self._saved_pose = self._pose
        numbers = tuple(map(float, (pose.time, *pose.state))) if pose else None
        snapshot = Snapshot(
            self._arena.digest, self.cursor, numbers, self.raised, self._unknown, self.site.closings
        )
        with self.store.writing(durable=durable) as database:
            database.execute(
                "REPLACE INTO snapshot VALUES (1, ?)", [with_checksum(_SNAPSHOTS.dump_json(snapshot))]
            )
            if letters:
                rows = [
                    (letter.cursor.sequence, with_checksum(_LETTERS.dump_json(letter))) for letter in letters
                ]
                database.executemany("REPLACE INTO letters VALUES (?, ?)", rows)
                last = self.cursor.sequence
                database.execute(
                    "DELETE FROM letters WHERE sequence <= ? OR sequence > ?", [last - KEPT_LETTERS, last]
                )
