"""Missions that can go on only after an event changes."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.laps import with_lap
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.crossings import flipped
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.edges import Edges, joined
from comp_ltl_ros.planning.layout import Layout
from comp_ltl_ros.planning.legs import approach
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.work import counts_after, names_above_zero

MAX_VALUATIONS = 32
_CHANGE_COST = 1e6  # metres: any detour is better than relying on a change
_AFTER_CHANGE = 3.0  # driving costs this many times more after a change, so the search puts it off

T = TypeVar("T")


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
    uses = problem.uses if problem.budget else np.zeros((len(graph.cost), 0))
    edges = [
        Edges(
            graph.source + copy * size,
            graph.target + copy * size,
            graph.cost * (_AFTER_CHANGE if flip else 1),
            uses,
        )
        for copy, flip in enumerate(flips)
    ]
    for (one, before), (other, after) in itertools.permutations(enumerate(flips), 2):
        if len(before ^ after) == 1:
            cost, nothing = np.full(len(nodes), _CHANGE_COST), np.zeros((len(nodes), uses.shape[1]))
            edges.append(Edges(nodes + one * size, nodes + other * size, cost, nothing))
    places = np.concatenate([graph.place + copy * len(problem.letters) for copy in range(len(flips))])
    letters = [letter ^ flip for flip in flips for letter in problem.letters]
    crossings = {
        place + copy * len(problem.letters): flipped(words, flip)
        for copy, flip in enumerate(flips)
        for place, words in problem.crossings.items()
    }

    def in_each_copy(by_place: Mapping[int, T]) -> dict[int, T]:
        firsts = range(0, len(letters), len(problem.letters))
        return {first + place: value for first in firsts for place, value in by_place.items()}

    work = problem.work
    work = work and replace(work, halts=in_each_copy(work.halts), inside=in_each_copy(work.inside))
    graph, uses = joined(*edges).build(places)
    return Changes(
        replace(
            problem, graph=graph, letters=letters, landmarks=None, crossings=crossings, work=work, uses=uses
        ),
        flips,
    )


def plan_until_change(
    layout: Layout, changes: Changes, monitor: Monitor, patrol: Monitor | None, checkpoint: Checkpoint
) -> Plan | None:
    """Return what the robot can do before an event must change, up to the border that it crosses next."""
    if (run := best_run(changes.problem, monitor, checkpoint)) is None:
        return None
    rank = run.rank
    # A run may join its cycle anywhere. Only the duty to drive a lap takes it to the border that is closed.
    if patrol is not None:
        run = finish_lap(run, changes.problem, patrol, checkpoint)
    if patrol is None or _finishes_lap(changes, run, monitor, patrol):
        run = finish_lap(run, changes.problem, with_lap(monitor), checkpoint)
    return replace(_up_to_change(layout, changes, run, monitor.formula), rank=rank)


def _before_change(changes: Changes, run: Run) -> np.ndarray:
    """Return the nodes of a run before the first change."""
    changed = run.once_round >= len(changes.problem.graph.place) // len(changes.flips)
    return run.once_round[: np.argmax(np.append(changed, True))]


def _finishes_lap(changes: Changes, run: Run, monitor: Monitor, patrol: Monitor) -> bool:
    """Say whether a run meets all that `patrol` asks beyond `monitor` before the first change."""
    problem, work = changes.problem, changes.problem.work
    counts = work.counts if work else ()
    for place, _ in itertools.groupby(problem.graph.place[_before_change(changes, run)].tolist()):
        letter = problem.letters[place]
        if work and place in work.halts and (action := work.halts[place].action):
            counts = counts_after(work.arena, action, letter, counts) or counts
            patrol = patrol.after(letter | names_above_zero(work.arena, counts) | {action.name})
        patrol = patrol.after(letter | names_above_zero(work.arena, counts) if work else letter)
    return any(
        all(part.met_by_staying(patrol.letter or frozenset()) for part in with_duties[len(option) :])
        for option, with_duties in zip(monitor.alternatives, patrol.alternatives, strict=True)
    )


def _up_to_change(layout: Layout, changes: Changes, run: Run, formula: Formula) -> Plan:
    """Lay out a whole run, so that each leg aims at the next, and cut it off at the first change."""
    system, problem = layout.system, changes.problem
    copies, nodes = np.divmod(run.once_round, len(problem.graph.place) // len(changes.flips))
    legs = list(layout.plan(Run(nodes[np.diff(nodes, prepend=-1) != 0], 0.0), formula).prefix)
    before = _before_change(changes, run)
    places = problem.graph.place[before[~problem.in_crossing[before]]]
    over_strips = np.isin(problem.graph.place[before[:-1]], list(problem.crossings))
    entries = np.count_nonzero(np.diff(places))
    entries += np.count_nonzero(
        problem.graph.place[before[:-2]][over_strips[1:]] == problem.graph.place[before[2:]][over_strips[1:]]
    )
    entries += next(start.crosses for start in layout.footholds if start.place == places[0])
    actions = sum(bool(system.halt_at[node].action) for node in before.tolist() if node in system.halt_at)
    prefix, waits_at_rest = list[Leg](), False
    while legs and not waits_at_rest and (entries or not legs[0].enters):
        leg = legs.pop(0)
        waits_at_rest = len(leg.actions) > actions
        entries, actions, leg = (
            entries - leg.enters,
            actions - len(leg.actions),
            replace(leg, actions=leg.actions[:actions]),
        )
        prefix += [leg] * (leg.enters or leg.rests)
    last = approach(system, legs[0], int(places[-1])) if legs and not waits_at_rest else None
    changed = tuple(sorted(frozenset().union(*(changes.flips[copy] for copy in np.unique(copies)))))
    return Plan(
        (*prefix, last) if last else tuple(prefix), (), run.optimal, changed, ends_at_border=bool(last)
    )
