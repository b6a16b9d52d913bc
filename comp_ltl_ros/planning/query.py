"""One request for a plan: the searches that it takes, with and without waiting, wishes and limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import networkx as nx
import numpy as np
import shapely

from comp_ltl_ros.errors import InputError, NoPlanError
from comp_ltl_ros.logic.laps import with_lap
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.escape import escape
from comp_ltl_ros.planning.label_skills import label_only_run
from comp_ltl_ros.planning.layout import Layout
from comp_ltl_ros.planning.limits import Limits
from comp_ltl_ros.planning.narrows import round_narrows
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.schedule import timed
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.terms import Terms, Wish
from comp_ltl_ros.planning.visits import Aims
from comp_ltl_ros.planning.waiting import allow_changes, plan_until_change
from comp_ltl_ros.planning.wishes import joined, with_wishes
from comp_ltl_ros.planning.work_product import first_stops, useful_actions
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import ONE_BORDER, Letter
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.ways import Foothold, footholds_over_strips
from comp_ltl_ros.world.work import STOP_DISTANCE

Search = Callable[[Layout, Monitor, Monitor | None, Problem], Plan | None]


def events_on(arena: Arena, monitor: Monitor) -> Letter:
    return (monitor.letter or frozenset()).intersection(arena.events)


@dataclass(frozen=True, eq=False)
class Query:
    """The monitors that it is given have read the letter at its point."""

    system: TransitionSystem
    point: Point
    terms: Terms
    checkpoint: Checkpoint
    pruned: nx.DiGraph | None = None  # Comp-LTL's transition system, if that is to be searched

    def best_plan(self, monitor: Monitor, patrol: Monitor | None = None) -> Plan | None:
        """Return the best plan for the events as they are, or else one that waits for a change.

        Raises NoPlanError if only the battery or a deadline rules them out.
        """
        refusal = None
        for search in (self._search_now, self._search_with_changes):
            attempt = partial(self._attempt, search, monitor, patrol)
            try:
                if plain := attempt(()):
                    wishes = self.terms.wishes
                    plan = with_wishes(plain, wishes, attempt) if wishes else plain
                    return timed(self.system.roadmap, plan)
            except NoPlanError as error:
                refusal = refusal or error
        if refusal:
            raise refusal
        return None

    def is_trapped(self, monitor: Monitor) -> bool:
        """Say of a mission with no plan whether it has one but for the shortest way out of a breach."""
        in_breach = bool(escape(self._arena, self.problem(monitor), monitor).places)
        return (
            in_breach and best_run(self.problem_with_changes(monitor), monitor, self.checkpoint) is not None
        )

    def problem_with_changes(self, monitor: Monitor) -> Problem:
        return allow_changes(self.problem(monitor), self._changeable(monitor)).problem

    def problem(self, monitor: Monitor) -> Problem:
        system, terms = self.system, self.terms
        work = None
        if system.has_work or terms.deadlines or system.roadmap.robot.range:
            work = system.work_from(replace(terms, owed_stops=self._owed_stops(monitor)))
        return system.problem(self._footholds, events_on(self._arena, monitor), work)

    @property
    def _arena(self) -> Arena:
        return self.system.roadmap.arena

    @cached_property
    def _footholds(self) -> list[Foothold]:
        return footholds_over_strips(self.system.roadmap, self.point)

    @cached_property
    def _stop_regions(self) -> frozenset[int]:
        """The regions with a stop that the robot is in."""
        cells, point = self.system.roadmap.cells, self.point
        with_stop = [(number, region) for number, region in enumerate(self._arena.regions) if region.stop]
        return frozenset(
            number
            for number, region in with_stop
            if region.propositions <= cells.letters[cells.locate(point)]
            and shapely.dwithin(region.area, shapely.points(point[0], point[1]), 2 * ONE_BORDER)
        )

    def _owed_stops(self, monitor: Monitor) -> frozenset[int]:
        if self.terms.owed_stops is not None:
            return self.terms.owed_stops
        return first_stops(self._arena, monitor, self._stop_regions)

    def _may_stay(self, monitor: Monitor) -> bool:
        """A mission that has driven into a region with a stop ends at that stop."""
        if not monitor.satisfied_by_staying or self._owed_stops(monitor):
            return False
        stops = [self._arena.regions[number].stop for number in self._stop_regions]
        at_stop = any(math.dist(self.point[:2], stop[:2]) <= STOP_DISTANCE for stop in stops if stop)
        return not stops or at_stop or monitor.letters_read == 1

    def _attempt(
        self, search: Search, monitor: Monitor, patrol: Monitor | None, wishes: Sequence[Wish]
    ) -> Plan | None:
        """Return the best plan within the limits that also meets some wishes."""

        def with_those(own: Monitor) -> Monitor:
            return reduce(lambda so_far, wish: joined(wish.monitor, so_far), wishes, own)

        monitor, patrol = with_those(monitor), patrol and with_those(patrol)
        if self._may_stay(monitor):
            return Plan(())
        if search == self._search_with_changes and not self._changeable(monitor):
            return None
        problem, breach, _ = way_out = escape(self._arena, self.problem(monitor), monitor)
        monitors = way_out.read_by(monitor), patrol and way_out.read_by(patrol)
        search_problem = partial(search, Layout(self.system, self._footholds, breach), *monitors)
        if not breach:
            aims, start = Aims.of(monitor.formula), np.array(self.point[:2])
            search_problem = partial(round_narrows, self.system, aims, start, search_problem)
        terms = replace(self.terms, optional=True) if wishes else self.terms
        return Limits(self.system, problem, monitor, terms, search_problem).best()

    def _search_now(
        self, layout: Layout, monitor: Monitor, patrol: Monitor | None, problem: Problem
    ) -> Plan | None:
        if (run := best_run(problem, monitor, self.checkpoint)) is None:
            return None
        if self.pruned is not None:
            if self.system.has_work or problem.budget:
                raise InputError(
                    "the pruned abstraction knows no actions, counters, stops, deadlines or battery"
                )
            plain, skills = label_only_run(self.pruned, problem.without_crossings(), monitor, self.checkpoint)
            return replace(layout.plan(plain, monitor.formula), label_skills=skills, rank=run.rank)
        if patrol is None and problem.budget and problem.budget.full_charge < math.inf:
            patrol = with_lap(monitor)  # so that it recharges only once a lap needs that
        plan = layout.plan(finish_lap(run, problem, patrol, self.checkpoint), monitor.formula)
        return replace(plan, rank=run.rank)

    def _search_with_changes(
        self, layout: Layout, monitor: Monitor, patrol: Monitor | None, problem: Problem
    ) -> Plan | None:
        changes = allow_changes(problem, self._changeable(monitor))
        return plan_until_change(layout, changes, monitor, patrol, self.checkpoint)

    def _changeable(self, monitor: Monitor) -> Letter:
        """Return the events that the formula names, and those that its actions do."""
        arena = self._arena
        actions = useful_actions(arena, [monitor.formula], recharging=bool(self.system.roadmap.robot.range))
        names = monitor.formula.names.union(*(action.at.names | action.needs.names for action in actions))
        return names.intersection(arena.events)
