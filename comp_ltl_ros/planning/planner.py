"""The planner: from a formula and a position to a plan."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import networkx as nx

from comp_ltl_ros.errors import InputError, LimitError, NoPlanError
from comp_ltl_ros.logic.formula import Formula, parse_formula
from comp_ltl_ros.logic.monitor import Monitor, build_monitor
from comp_ltl_ros.logic.translator import start_translator
from comp_ltl_ros.planning.deadline import Checkpoint, start_deadline
from comp_ltl_ros.planning.label_skills import label_only_run
from comp_ltl_ros.planning.legs import lay_out, settle
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.pruned import label_edges, prune
from comp_ltl_ros.planning.reasons import why_no_plan
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.terms import Terms
from comp_ltl_ros.planning.waiting import allow_changes, plan_until_change
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.ways import footholds, footholds_over_strips

DEFAULT_DETOUR = 5.0
MAX_DETOUR = 1e4  # larger values choose the same routes, and would drown the lengths in rounding

Abstraction = Literal["cells", "pruned"]


class Planner:
    """Plans missions on one roadmap. Several threads may use it at once."""

    def __init__(
        self, roadmap: Roadmap, detour: float = DEFAULT_DETOUR, abstraction: Abstraction = "cells"
    ) -> None:
        if not 0 <= detour <= math.inf:
            raise InputError(f"the detour must be 0 or more metres, not {detour}")
        if abstraction not in ("cells", "pruned"):
            raise InputError(f"the abstraction must be cells or pruned, not {abstraction}")
        start_translator()
        self.roadmap, self.detour, self.abstraction = roadmap, detour, abstraction
        self.system = TransitionSystem(roadmap, min(float(detour), MAX_DETOUR))

    @cached_property
    def paper_systems(self) -> tuple[nx.DiGraph, nx.DiGraph]:
        """Comp-LTL's transition system, before and after pruning."""
        checkpoint = start_deadline()
        places = self.system.digraph
        plain = nx.subgraph_view(places, filter_edge=lambda *edge: "over_strips" not in places.edges[edge])
        labelled = label_edges(plain, checkpoint)
        return labelled, prune(labelled, checkpoint)

    def on(self, roadmap: Roadmap) -> "Planner":
        """Return a planner with the same settings for another roadmap. Monitors carry over."""
        return Planner(roadmap, self.detour, self.abstraction)

    def read(self, text: str, cancelled: Callable[[], bool] | None = None) -> Monitor:
        """Parse and translate a formula, into a monitor that has read no letter yet."""
        return build_monitor(parse_formula(text, self.roadmap.arena.propositions), start_deadline(cancelled))

    def plan(
        self,
        mission: str | Monitor,
        point: Point | None = None,
        cancelled: Callable[[], bool] | None = None,
        *,
        patrol: Monitor | None = None,
        terms: Terms | None = None,
    ) -> Plan:
        """Plan a formula from a point, or the rest of a mission whose monitor has read the word so far.

        The point defaults to the arena's start. Raises NoPlanError with the reason if there is no plan.

        `patrol` is the same monitor with extra obligations for what the lap under way still owes. An endless
        plan meets those in its prefix, so that replanning does not start the lap again.
        """
        monitor = self.read(mission, cancelled) if isinstance(mission, str) else mission
        point = self.roadmap.start_pose() if point is None else point
        cells = self.roadmap.cells
        letter = cells.letters[cells.locate(point)] | self._events(monitor)
        monitor, patrol = monitor.after(letter), patrol and patrol.after(letter)
        if plan := self._search(monitor, patrol, point, start_deadline(cancelled)):
            return plan

        checkpoint = start_deadline(cancelled, 0.2)

        def try_plan(formula: Formula) -> Plan | None:
            with contextlib.suppress(LimitError, NoPlanError):
                return self._search(build_monitor(formula, checkpoint).after(letter), None, point, checkpoint)
            return None

        problem = self.system.problem(footholds_over_strips(self.roadmap, point), self._events(monitor))
        problem = allow_changes(problem, self._changeable(monitor)).problem
        raise NoPlanError(why_no_plan(self.system, problem, monitor, point, try_plan, checkpoint))

    def settle(self, point: Point) -> Plan | None:
        """Return the plan that takes a robot well into the cell that it is in, if that has room."""
        leg = settle(self.system, footholds(self.roadmap, point))
        return Plan((leg,)) if leg else None

    def _search(
        self, monitor: Monitor, patrol: Monitor | None, point: Point, checkpoint: Checkpoint
    ) -> Plan | None:
        """Return the best plan for the events as they are, or else one that waits for a change."""
        if monitor.satisfied_by_staying:
            return Plan(())
        starts = footholds_over_strips(self.roadmap, point)
        problem = self.system.problem(starts, self._events(monitor))
        if run := best_run(problem, monitor, checkpoint):
            if self.abstraction == "cells":
                return lay_out(
                    self.system, starts, finish_lap(run, problem, patrol, checkpoint), monitor.formula
                )
            plain = problem.without_crossings()
            run, skills = label_only_run(self.paper_systems[1], plain, monitor, checkpoint)
            return replace(lay_out(self.system, starts, run, monitor.formula), label_skills=skills)
        if not (changeable := self._changeable(monitor)):
            return None
        changes = allow_changes(problem, changeable)
        return plan_until_change(self.system, starts, changes, monitor, patrol, checkpoint)

    def _events(self, monitor: Monitor) -> Letter:
        """Return the events that are on."""
        return (monitor.letter or frozenset()).intersection(self.roadmap.arena.events)

    def _changeable(self, monitor: Monitor) -> Letter:
        return monitor.formula.names.intersection(self.roadmap.arena.events)
