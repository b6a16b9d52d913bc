"""The planner: from a formula and a position to a plan."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import networkx as nx

from comp_ltl_ros.errors import InputError, NoPlanError
from comp_ltl_ros.logic.formula import parse_formula
from comp_ltl_ros.logic.monitor import Monitor, build_monitor
from comp_ltl_ros.logic.translator import start_translator
from comp_ltl_ros.planning.deadline import start_deadline
from comp_ltl_ros.planning.label_skills import label_only_run
from comp_ltl_ros.planning.legs import lay_out
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.pruned import label_edges, prune
from comp_ltl_ros.planning.reasons import why_no_plan
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.waiting import run_until_change
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.ways import footholds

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
        labelled = label_edges(self.system.digraph, checkpoint)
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
    ) -> Plan:
        """Plan a formula from a point, or the rest of a mission whose monitor has read the word so far.

        The point defaults to the arena's start. Raises NoPlanError with the reason if there is no plan.

        `patrol` is the same monitor with extra obligations for what the lap under way still owes. An endless
        plan meets those in its prefix, so that replanning does not start the lap again.
        """
        monitor = self.read(mission, cancelled) if isinstance(mission, str) else mission
        point = self.roadmap.start_pose() if point is None else point
        arena, cells = self.roadmap.arena, self.roadmap.cells
        events = frozenset(arena.events) & (monitor.letter or frozenset())
        letter = cells.letters[cells.locate(point)] | events
        monitor, patrol = monitor.after(letter), patrol and patrol.after(letter)
        if monitor.satisfied_by_staying:
            return Plan(())

        checkpoint = start_deadline(cancelled)
        starts = footholds(self.roadmap, point)
        problem = self.system.problem(starts, events)
        if run := best_run(problem, monitor, checkpoint):
            if self.abstraction == "cells":
                return lay_out(self.system, starts, finish_lap(run, problem, patrol, checkpoint))
            run, skills = label_only_run(self.paper_systems[1], problem, monitor, checkpoint)
            return replace(lay_out(self.system, starts, run), label_skills=skills)
        changeable = monitor.formula.names.intersection(arena.events)
        patrol = patrol if self.abstraction == "cells" else None
        if changeable and (waiting := run_until_change(problem, monitor, patrol, changeable, checkpoint)):
            return replace(lay_out(self.system, starts, waiting[0]), waits_for=waiting[1])
        raise NoPlanError(why_no_plan(self.roadmap, problem, monitor, point, start_deadline(cancelled, 0.2)))
