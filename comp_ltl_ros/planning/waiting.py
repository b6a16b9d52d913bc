"""Missions that can go on only after an event changes."""

import itertools

import numpy as np

from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.search import best_run, finish_lap
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import build_graph

MAX_VALUATIONS = 32
_CHANGE_COST = 1e6  # metres: no detour is worse than relying on a change
_AFTER_CHANGE = 3.0  # driving costs this many times more after a change, so what can be done before it is


def run_until_change(
    problem: Problem, monitor: Monitor, patrol: Monitor | None, events: Letter, checkpoint: Checkpoint
) -> tuple[Run, tuple[str, ...]] | None:
    """Return what the robot can do before some of the events must change, and which those are.

    The search runs on a copy of the system for each way that the events may stand. Edges between the
    copies change one event, which writes a letter.
    """
    assert monitor.letter is not None
    subsets = (itertools.combinations(sorted(events), size) for size in range(len(events) + 1))
    flips = [
        frozenset(flip)
        for flip in itertools.islice(itertools.chain(*subsets), max(MAX_VALUATIONS, len(events) + 1))
    ]
    graph, size = problem.graph, len(problem.graph.place)
    nodes = np.arange(size)
    edges = [
        (graph.source + copy * size, graph.target + copy * size, graph.cost * (_AFTER_CHANGE if flip else 1))
        for copy, flip in enumerate(flips)
    ]
    for (one, before), (other, after) in itertools.permutations(enumerate(flips), 2):
        if len(before ^ after) == 1:
            edges.append((nodes + one * size, nodes + other * size, np.full(size, _CHANGE_COST)))
    places = np.concatenate([graph.place + copy * len(problem.letters) for copy in range(len(flips))])
    source, target, cost = (np.concatenate(column) for column in zip(*edges, strict=True))
    letters = [letter ^ flip for flip in flips for letter in problem.letters]
    changing = Problem(build_graph(source, target, cost, places), letters, problem.starts)
    if (run := best_run(changing, monitor, checkpoint)) is None:
        return None
    run = finish_lap(run, changing, patrol, checkpoint)

    path = run.prefix if run.cycle is None else np.concatenate([run.prefix, run.cycle[1:]])
    changed = frozenset().union(*(flips[copy] for copy in np.unique(path // size)))
    path = path[: np.argmax(path >= size)]
    word = [letters[place] for place, _ in itertools.groupby(places[path].tolist())]
    if len(word) > 1 and word[-1] <= monitor.letter & events and _changes_nothing(monitor, word):
        path = path[
            : np.flatnonzero(np.diff(places[path]))[-1] + 1
        ]  # wait in the region, not on the floor after it
    return Run(path, 0.0, optimal=run.optimal), tuple(sorted(changed))


def _changes_nothing(monitor: Monitor, word: list[Letter]) -> bool:
    """Say whether the word's last letter leaves the monitor's progress as it was."""
    for letter in word[:-1]:
        monitor = monitor.after(letter)
    return monitor.after(word[-1]).alternatives == monitor.alternatives
