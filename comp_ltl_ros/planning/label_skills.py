"""Plans of skills that are told only labels: found on the pruned system, and checked before any is driven."""

import itertools
from dataclasses import replace

import networkx as nx
import numpy as np

from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import Formula, conjunction, proposition
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem, Run, Start
from comp_ltl_ros.planning.search import best_run
from comp_ltl_ros.world.cells import Letter, spell
from comp_ltl_ros.world.graph import build_graph, trace_back
from comp_ltl_ros.world.shapes import Indices


def label_only_run(
    pruned: nx.DiGraph, problem: Problem, monitor: Monitor, checkpoint: Checkpoint
) -> tuple[Run, tuple[str, ...]]:
    """Return the run that the pruned system's best skills would really drive, and those skills.

    Raises NoPlanError if there are no such skills, or if their run fails the formula.
    """
    once, again = _choose_skills(pruned, problem, monitor, checkpoint)
    path = _drive(problem, once or again, [])
    lap_starts: dict[int, int] = {}
    while path[-1] not in lap_starts:  # laps may differ until one ends where another began
        checkpoint()
        lap_starts[path[-1]] = len(path) - 1
        path = _drive(problem, again, path)
    split = lap_starts[path[-1]]
    prefix, cycle = np.array(path[: split + 1]), np.array(path[split:])

    skills = tuple(map(str, once + again))
    word, lap = _word(problem, prefix), _word(problem, cycle)[1:]
    after = monitor
    for letter in word:
        after = after.after(letter)
    if not after.satisfied_by_repeating(lap or word[-1:]):
        driven = " ".join(map(spell, word)) + (f" ({' '.join(map(spell, lap))})^w" if lap else "")
        raise _refusal(
            f"its skills [{', '.join(skills)}] would drive the word {driven}, which fails the formula"
        )
    return Run(prefix, 0.0, cycle if lap else None, optimal=False), skills


def _choose_skills(
    pruned: nx.DiGraph, problem: Problem, monitor: Monitor, checkpoint: Checkpoint
) -> tuple[list[Formula], list[Formula]]:
    """Search the pruned system for the fewest edges, and return the skills of the prefix and the cycle."""
    state_of = {place: state for state, members in pruned.nodes(data="members") for place in members}
    source, target = np.array(list(pruned.edges), np.int64).reshape(-1, 2).T
    graph = build_graph(source, target, np.ones(len(source)), np.arange(len(problem.letters)))
    own = [start for start in problem.starts if not start.writes_letter] or problem.starts
    starts = [
        Start(np.array([state_of[problem.graph.place[s.nodes[0]]]]), np.zeros(1), s.writes_letter)
        for s in own
    ]
    run = best_run(Problem(graph, problem.letters, starts), monitor, checkpoint)
    if run is None or (len(run.prefix) == 1 and run.cycle is None):
        raise _refusal("pruning left no run that satisfies the formula")

    cycle = [] if run.cycle is None else run.cycle.tolist()
    edges = [*itertools.pairwise(run.prefix.tolist()), *itertools.pairwise(cycle), *itertools.pairwise(cycle)]
    chosen: list[frozenset[str]] = [frozenset()]
    for edge in reversed(edges):
        # Any of an edge's symbols takes it. Use those that end there, or else those of the next edge.
        symbols = pruned.edges[edge]["symbols"]
        chosen.append(symbols & problem.letters[edge[1]] or symbols & chosen[-1] or frozenset([min(symbols)]))
    skills = [conjunction([proposition(name) for name in sorted(names)]) for names in chosen[:0:-1]]
    split = len(run.prefix) - 1
    once, again = skills[:split], skills[split : split + len(cycle[1:])]
    return [skill for skill, _ in itertools.groupby(once)], [skill for skill, _ in itertools.groupby(again)]


def _drive(problem: Problem, skills: list[Formula], path: list[int]) -> list[int]:
    """Extend a path of nodes as exact skills would: by the cheapest way to where each task holds."""
    for skill in skills:
        if path:
            problem = replace(problem, starts=[Start(np.array(path[-1:]), np.zeros(1))])
        wanted = np.array([skill.holds_in(letter) for letter in problem.letters])
        cost, parent = problem.spread(~wanted)
        cost[~wanted[problem.graph.place]] = np.inf
        if not np.isfinite(cost).any():
            raise _refusal(f"it needs the skill {skill}, which holds nowhere that the robot can reach")
        path = path[:-1] + trace_back(parent, int(np.argmin(cost)))
    return path


def _word(problem: Problem, nodes: Indices) -> list[Letter]:
    return [problem.letters[place] for place, _ in itertools.groupby(problem.graph.place[nodes].tolist())]


def _refusal(cause: str) -> NoPlanError:
    return NoPlanError(f"no plan with the pruned abstraction: {cause}. The default abstraction has a plan")
