"""The planner: from a formula and a position to a plan."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import networkx as nx

from comp_ltl_ros.errors import InputError, NoPlanError
from comp_ltl_ros.logic.formula import conjunction, parse_formula
from comp_ltl_ros.logic.monitor import Monitor, build_monitor
from comp_ltl_ros.logic.rules import kept_from
from comp_ltl_ros.logic.translator import start_translator
from comp_ltl_ros.planning.deadline import start_deadline
from comp_ltl_ros.planning.legs import settle
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.pruned import label_edges, prune
from comp_ltl_ros.planning.query import Query, events_on
from comp_ltl_ros.planning.reasons import why_no_plan
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.terms import Terms
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.ways import footholds
from comp_ltl_ros.world.work import names_above_zero, start_counts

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

        The point defaults to the arena's start. A formula is joined with the site's rules; a monitor must
        have them. Raises NoPlanError with the reason if there is no plan.

        `patrol` is the same monitor with extra obligations for what the lap under way still owes. An endless
        plan meets those in its prefix, so that replanning does not start the lap again.
        """
        arena, cells, terms = self.roadmap.arena, self.roadmap.cells, terms or Terms()
        monitor = self.read(mission, cancelled) if isinstance(mission, str) else mission
        point = self.roadmap.start_pose() if point is None else point
        counters = names_above_zero(arena, start_counts(arena) if terms.counts is None else terms.counts)
        letter = cells.letters[cells.locate(point)] | counters | events_on(arena, monitor)
        if isinstance(mission, str) and arena.rules:
            formula = conjunction([monitor.formula, *kept_from(arena.rules, letter)])
            monitor = build_monitor(formula, start_deadline(cancelled))
        terms = replace(
            terms,
            deadlines=tuple(d._replace(monitor=d.monitor.after(letter)) for d in terms.deadlines),
            wishes=tuple(wish._replace(monitor=wish.monitor.after(letter)) for wish in terms.wishes),
        )
        monitor, patrol = monitor.after(letter), patrol and patrol.after(letter)
        pruned = self.paper_systems[1] if self.abstraction == "pruned" else None
        query = Query(self.system, point, terms, start_deadline(cancelled), pruned)
        if plan := query.best_plan(monitor, patrol):
            return plan
        raise NoPlanError(why_no_plan(query, monitor, cancelled))

    def settle(self, point: Point) -> Plan | None:
        """Return the plan that takes a robot well into the cell that it is in, if that has room."""
        leg = settle(self.system, footholds(self.roadmap, point))
        return Plan((leg,)) if leg else None
