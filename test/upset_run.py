"""A mission on the ideal robot, with both records, that anything may happen to.

The parts are the nodes' own. They are joined by calls here, so that a restart takes milliseconds.
"""

import itertools
import math

import numpy as np
import shapely
from ideal_robot import PERIOD, IdealExecutor, samples

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import begin
from comp_ltl_ros.mission.request import Request
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Fail, MissionState, Pause, Phase, Resume, Tick
from comp_ltl_ros.record.gaps import TimedState
from comp_ltl_ros.record.letters import RecordedLabeler
from comp_ltl_ros.record.missions import MissionRecord
from comp_ltl_ros.world.dynamics import State


class UpsetRun:
    """`truth` has a row for each moment: time, x, y, the events raised, and whether a pause was on.

    No step ends within a few millimetres of a border, since the judge draws its circles a little differently.
    """

    perform = None  # what serves actions, in an arena that has some

    def __init__(self, planner, formula, start, folder, *, laps, patience, coasting=0, search_steps=0):
        self.planner, self.folder, self.patience, self.search_steps = planner, folder, patience, search_steps
        self._borders = shapely.union_all([region.area.boundary for region in planner.roadmap.arena.regions])
        self.time, self.raised, self.paused, self.pushed_seconds = 0.0, frozenset(), False, 0.0
        self.executor, self.truth = IdealExecutor(start, coasting), []
        self.runner, self._searches, self._unread, self._trail = None, [], [], []
        self.labeler = self._new_labeler()
        self._sense(self.executor.point, 0.0)
        (self.cursor, first), self._unread = self._unread[-1], []
        mission = Mission(planner.roadmap, planner.read(formula), laps, patience)
        state = MissionState(begin(mission, first.letter, first.point), first.point, self.time)
        self.record = MissionRecord(folder)
        self.record.begin(Request(formula, laps), mission, state, self.cursor)
        self.runner = self._new_runner(mission, state)
        self._proceed()

    @property
    def ended(self):
        return self.runner is not None and self.runner.state.phase is Phase.ENDED

    def close(self):
        self.record.store.close()
        self.labeler.store.close()

    def go(self, seconds):
        for _ in range(math.ceil(seconds / PERIOD)):
            if self.ended:
                return
            self._proceed()
            if not self.ended:
                before = self.executor.point
                self.executor.step(beyond=self._is_on_border)
                self._sense(before, PERIOD)

    def push(self, point):
        """Drag the robot in a straight line. Its executor then reports that it has lost the way."""
        self._proceed()
        self.pushed_seconds += math.dist(self.executor.point, point)
        for step in itertools.filterfalse(
            self._is_on_border, samples(np.array([self.executor.point, point]))
        ):
            if self.ended:
                return
            before, self.executor.point = self.executor.point, step
            self._sense(before, PERIOD)
        self.executor.stall()

    def set_event(self, name, value):
        if self.labeler and not self.ended:
            self.go(PERIOD)  # two events at one instant would be one letter in a trace
        if self.labeler and not self.ended:
            self.time += 1e-3
            self.raised = self.raised | {name} if value else self.raised - {name}
            self._note_truth()
            self._unread += self.labeler.set_event(name, value)
            self._deliver()

    def pause(self):
        self.paused = True
        self.runner.handle(Pause())

    def resume(self):
        self.paused = False
        self.runner.handle(Resume())

    def kill(self, *, planner, labeler):
        self.paused = True
        self.executor.halt()
        if planner:
            self.record.store.close()
            self.runner, self._searches = None, []
        else:
            self.runner.handle(Pause("a node was lost"))
        if labeler:
            self.labeler.store.close()
            self.labeler, self._trail = None, []

    def revive(self, *, with_trail):
        """Start what was killed. The executor has a trail of poses, unless it died too."""
        if self.labeler is None:
            self.labeler = self._new_labeler()
            self.labeler.move(TimedState(self.time + 1e-6, State(*self.executor.point)))
            self._unread = self.labeler.catch_up(self._trail if with_trail else ())
        if self.runner is None:
            self.record = MissionRecord(self.folder)
            mission, state, word, self.cursor = self.record.unfinished(self.planner, self.patience)
            self.runner = self._new_runner(mission, state, word)
        self._deliver()

    def _proceed(self):
        if self.runner and self.labeler:
            self.runner.proceed()
            while self._searches and self._searches[0][0] <= self.time:
                self._searches.pop(0)[1]()
                self.runner.proceed()

    def _is_on_border(self, point):
        return shapely.dwithin(self._borders, shapely.points(point), 0.004)

    def _new_labeler(self):
        return RecordedLabeler(self.planner.roadmap.arena, self.planner.roadmap.robot, self.folder)

    def _new_runner(self, mission, state, word=()):
        def in_background(work):
            is_first = not self.runner.state.plans  # a node makes that one before the mission begins
            self._searches.append((self.time + (0 if is_first else self.search_steps * PERIOD), work()))

        def save(state, notes):
            self.record.update(state, notes, self.cursor)

        return Runner(
            mission,
            state,
            self.planner,
            self.executor,
            word=word,
            background=in_background,
            on_change=save,
            perform=self.perform,
        )

    def _sense(self, before, seconds):
        """Report a step from a point. The speed changes at once, so there is a pose with it at each end."""
        seconds = max(seconds, math.dist(before, self.executor.point))
        vx, vy = (self.executor.point - before) / (seconds or 1)
        start = TimedState(self.time + 1e-6, State(*before, vx=vx, vy=vy))
        self.time += seconds
        self._note_truth()
        for pose in start, TimedState(self.time, State(*self.executor.point, vx=vx, vy=vy)):
            if self.labeler:
                self._unread += self.labeler.move(pose)
            else:
                self._trail.append(pose)
        self._deliver()

    def _note_truth(self):
        self.truth.append((self.time, *self.executor.point, self.raised, self.paused))

    def _deliver(self):
        if not (self.runner and self.labeler):
            return
        unread, self._unread = self._unread, []
        for cursor, reading in unread:
            if cursor == self.cursor.next:
                self.cursor = cursor
                self.runner.handle(reading)
            elif not self.cursor.includes(cursor):
                self.runner.handle(Fail(MissionError("letters were lost", Code.NODE_LOST)))
        self.runner.handle(Tick(self.labeler.labeler.point, self.time))
