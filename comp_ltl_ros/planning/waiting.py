"""Missions that can go on only after an event changes."""

import itertools
from dataclasses import dataclass

import numpy as np

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.laps import with_lap
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.crossings import flipped
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.legs import approach, lay_out
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import build_graph
from comp_ltl_ros.world.ways import Foothold

MAX_VALUATIONS = 32
_CHANGE_COST = 1e6  # metres: any detour is better than relying on a change
_AFTER_CHANGE = 3.0  # driving costs this many times more after a change, so the search puts it off


@dataclass(frozen=True, eq=False)
class Changes:
    """A problem in which events may change. It holds a copy of the graph for each way that they may stand."""

    problem: Problem
    flips: list[Letter]  # for each copy, the events that differ from now; none in the first


def allow_changes(problem: Problem, events: Letter) -> Changes:
    """Copy a problem's graph. An edge between two copies changes one event, which writes a letter."""
    if not events:
        return Changes(problem, [frozenset()])
    subsets = (itertools.combinations(sorted(events), size) for size in range(len(events) + 1))
    flips = [
        frozenset(flip)
        for flip in itertools.islice(itertools.chain(*subsets), max(MAX_VALUATIONS, len(events) + 1))
    ]
    graph, size = problem.graph, len(problem.graph.place)
    nodes = np.flatnonzero(~problem.in_crossing)
    edges = [
        (graph.source + copy * size, graph.target + copy * size, graph.cost * (_AFTER_CHANGE if flip else 1))
        for copy, flip in enumerate(flips)
    ]
    for (one, before), (other, after) in itertools.permutations(enumerate(flips), 2):
        if len(before ^ after) == 1:
            edges.append((nodes + one * size, nodes + other * size, np.full(len(nodes), _CHANGE_COST)))
    places = np.concatenate([graph.place + copy * len(problem.letters) for copy in range(len(flips))])
    source, target, cost = (np.concatenate(column) for column in zip(*edges, strict=True))
    letters = [letter ^ flip for flip in flips for letter in problem.letters]
    crossings = {
        place + copy * len(problem.letters): flipped(words, flip)
        for copy, flip in enumerate(flips)
        for place, words in problem.crossings.items()
    }
    graph = build_graph(source, target, cost, places)
    return Changes(Problem(graph, letters, problem.starts, crossings=crossings), flips)


def plan_until_change(
    system: TransitionSystem,
    starts: list[Foothold],
    changes: Changes,
    monitor: Monitor,
    patrol: Monitor | None,
    checkpoint: Checkpoint,
) -> Plan | None:
    """Return what the robot can do before an event must change, up to the border that it crosses next."""
    if (run := best_run(changes.problem, monitor, checkpoint)) is None:
        return None
    # A run may join its cycle anywhere. Only the duty to drive a lap takes it to the border that is closed.
    if patrol is not None:
        run = finish_lap(run, changes.problem, patrol, checkpoint)
    if patrol is None or _finishes_lap(changes, run, monitor, patrol):
        run = finish_lap(run, changes.problem, with_lap(monitor), checkpoint)
    return _up_to_change(system, starts, changes, run, monitor.formula)


def _before_change(changes: Changes, run: Run) -> np.ndarray:
    """Return the places that a run is in before the first change, in order, with those of crossings."""
    places = changes.problem.graph.place[run.once_round]
    places = places[: np.argmax(places >= len(changes.problem.letters) // len(changes.flips))]
    return places[np.diff(places, prepend=-1) != 0]


def _finishes_lap(changes: Changes, run: Run, monitor: Monitor, patrol: Monitor) -> bool:
    """Say whether a run meets all that `patrol` asks beyond `monitor` before the first change."""
    for place in _before_change(changes, run).tolist():
        patrol = patrol.after(changes.problem.letters[place])
    return any(
        all(part.met_by_staying(patrol.letter or frozenset()) for part in with_duties[len(option) :])
        for option, with_duties in zip(monitor.alternatives, patrol.alternatives, strict=True)
    )


def _up_to_change(
    system: TransitionSystem, starts: list[Foothold], changes: Changes, run: Run, formula: Formula
) -> Plan:
    """Lay out a whole run, so that each leg aims at the next, and cut it off at the first change."""
    copies, nodes = np.divmod(run.once_round, len(changes.problem.graph.place) // len(changes.flips))
    legs = lay_out(system, starts, Run(nodes[np.diff(nodes, prepend=-1) != 0], 0.0), formula).prefix
    places = _before_change(changes, run)
    done = int(np.sum(places[1:] < len(system.letters)))
    done += next(start.crosses for start in starts if start.place == places[0])
    last = approach(system, legs[done], int(places[-1])) if done < len(legs) else None
    changed = frozenset().union(*(changes.flips[copy] for copy in np.unique(copies)))
    prefix = legs[:done] if last is None else (*legs[:done], last)
    return Plan(prefix, optimal=run.optimal, waits_for=tuple(sorted(changed)), ends_at_border=bool(last))
