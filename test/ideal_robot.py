"""The real planner, labeler and runner, with a robot that follows its paths exactly at 1 m/s."""

import itertools

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.definition import PATIENCE
from comp_ltl_ros.mission.executor import Stalled
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.request import Request, first_state, read_mission
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Arrived, Phase, Tick
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import State

PERIOD = 0.1  # seconds, and so metres a step


def samples(route):
    """Return points along a route, one step apart at most, with its corners among them."""
    steps = np.ceil(np.linalg.norm(np.diff(route, axis=0), axis=1) / PERIOD).astype(int)
    return [p for a, b, n in zip(route, route[1:], steps, strict=False) for p in np.linspace(a, b, n + 1)[1:]]


class IdealExecutor:
    """When halted, it coasts along its path for `coasting` steps."""

    def __init__(self, point, coasting=0):
        self.point, self.coasting = np.array(point, float), coasting
        self.drives = 0
        self._ahead, self._driving, self._reports = iter(()), False, []

    def start(self, drive, roadmap, obstacles):
        self.drives += 1
        self._driving, self._reports = True, []
        if not drive.prefix and not drive.cycle:
            self._coast()
            return
        laps = itertools.repeat(drive.cycle, drive.laps) if drive.laps else itertools.repeat(drive.cycle)
        legs = itertools.chain(drive.prefix, itertools.chain.from_iterable(laps if drive.cycle else ()))
        first = shapely.linestrings(next(legs).route)
        along = first.project(shapely.points(self.point)) if first.length else 0
        joined = substring(first, along, first.length) if first.length else first
        routes = itertools.chain([shapely.get_coordinates(joined)], (leg.route for leg in legs))
        self._ahead = (point for route in routes for point in samples(np.vstack([self.point, route])))

    def permit(self):
        pass

    def halt(self):
        if self._driving:
            self._coast()
        self._driving, self._reports = False, []

    def reports(self):
        reports, self._reports = self._reports, []
        return reports

    def stall(self, returns=()):
        if self._driving:
            self._ahead, self._driving = iter(()), False
            self._reports = [Stalled(np.array(returns).reshape(-1, 2))]

    def step(self, beyond=lambda point: False):
        """Move to the next point of the path, or further while `beyond` holds there."""
        if (point := next(itertools.filterfalse(beyond, self._ahead), None)) is not None:
            self.point = point
        elif self._driving:
            self._driving, self._reports = False, [Arrived()]
        return point is not None

    def _coast(self):
        self._ahead = itertools.islice(self._ahead, self.coasting)


class Run:
    """One mission. `trace` is the truth about it."""

    def __init__(self, planner, formula, start, *, coasting=0, patience=PATIENCE, **request):
        roadmap = planner.roadmap
        self.planner, self.time = planner, 0.0
        self.executor = IdealExecutor(start, coasting)
        self.labeler = Labeler(roadmap.cells, roadmap.arena.events, max_speed=1.0)
        self.labeler.move(start, self.time)
        self.mission = read_mission(planner, Request(formula, **request), patience=patience)
        self.asked = []  # for actions; a test answers them
        self.trace = Trace(roadmap.arena.events)
        self.trace.record(self.time, State(*start), self.labeler.letter)
        self.runner = self.new_runner()

    def new_runner(self):
        state = first_state(self.mission, self.labeler.letter, self.labeler.point, self.time)
        return Runner(self.mission, state, self.planner, self.executor, perform=self.asked.append)

    @property
    def phase(self):
        return self.runner.state.phase

    @property
    def code(self):
        assert self.phase is Phase.ENDED
        return self.runner.error.code if self.runner.error else Code.OK

    @property
    def word(self):
        return " ".join(map(spell, self.runner.word))

    def visits(self, *names):
        """Return the entries into the regions with these names, in order."""
        word = [frozenset(), *self.runner.word]
        return " ".join(n for was, now in itertools.pairwise(word) for n in names if n in now - was)

    def place(self, point, seconds):
        """Put the robot at a point some time later, whatever the executor does."""
        self.executor.point, self.time = np.array(point, float), self.time + seconds
        self.deliver(self.labeler.move(self.executor.point, self.time))

    def event(self, name, value):
        self.time += 1e-3
        self.deliver(self.labeler.set_event(name, value, self.time))

    def deliver(self, readings):
        self.trace.record(self.time, State(*self.executor.point), self.labeler.letter)
        for happening in (*readings, Tick(self.labeler.point, self.time)):
            self.runner.handle(happening)

    def step(self):
        self.runner.proceed()
        moved = self.executor.step()
        self.place(self.executor.point, PERIOD)
        return moved

    def go(self, seconds=600, until=lambda: False):
        """Run until the mission has ended, the condition holds or the time is over."""
        for _ in range(round(seconds / PERIOD)):
            if self.phase is Phase.ENDED or until():
                return
            self.step()
