"""Grid worlds, and plans for them from the product's automata, pruning and search."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import parse_formula, parse_task
from comp_ltl_ros.logic.monitor import build_monitor
from comp_ltl_ros.planning.deadline import start_deadline
from comp_ltl_ros.planning.label_skills import label_only_run
from comp_ltl_ros.planning.problem import Problem, Start
from comp_ltl_ros.planning.pruned import label_edges, prune
from comp_ltl_ros.planning.search import best_run
from comp_ltl_ros.planning.system import edge_task
from comp_ltl_ros.world.graph import build_graph

DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0))
STAY = len(DIRECTIONS)  # the action that ends a skill
FLOOR = frozenset()
MAX_STEPS = 200  # of one skill


@dataclass(frozen=True, eq=False)
class Grid:
    """Free cells, numbered. Each labelled cell is a region and a goal."""

    points: tuple[tuple[int, int], ...]
    moves: np.ndarray  # (cells, directions); a move into a wall stays put
    letters: tuple[frozenset[str], ...]

    @cached_property
    def names(self):
        return sorted(FLOOR.union(*self.letters))

    @cached_property
    def goals(self):
        return np.flatnonzero([bool(letter) for letter in self.letters])

    @cached_property
    def edges(self):
        source, direction = np.nonzero(self.moves != np.arange(len(self.moves))[:, None])
        return source, self.moves[source, direction]

    @cached_property
    def places(self):
        """The place of each cell: a connected piece in which the same labels hold."""
        source, target = self.edges
        alike = np.array([self.letters[a] == self.letters[b] for a, b in zip(source, target, strict=True)])
        links = coo_array((alike[alike], (source[alike], target[alike])), shape=(len(self.moves),) * 2)
        return connected_components(links)[1].astype(np.int64)

    def names_at(self, cell):
        """The labels of a cell and the number of its place, which are what a leg's task may name."""
        return self.letters[cell] | {f"@{self.places[cell]}"}

    def word(self, path):
        return [letter for letter, _ in itertools.groupby(self.letters[cell] for cell in path)]


def build_grid(points, labels, joined=lambda one, other: True):
    """Return the grid on some (x, y) points. `labels` maps points to names, and `joined` makes thin walls."""
    number = {point: cell for cell, point in enumerate(points)}

    def moved(point, direction):
        there = (point[0] + direction[0], point[1] + direction[1])
        return number[there if there in number and joined(point, there) else point]

    moves = np.array([[moved(point, direction) for direction in DIRECTIONS] for point in number])
    return Grid(tuple(number), moves, tuple(frozenset(labels.get(point, ())) for point in number))


def read(grid, formula):
    return build_monitor(parse_formula(formula, grid.names))


def plan(grid, formula, start, *, detour, abstraction="cells"):
    """Return the composed tasks that meet a finite mission, or raise NoPlanError. `detour` is in steps.

    Bare floor is no goal of the grid worlds' skills, so a leg onto it is left to the skill that follows.
    """
    (source, target), places, checkpoint = grid.edges, grid.places, start_deadline()
    letters = [grid.letters[cell] for cell in np.unique(places, return_index=True)[1]]
    crossing = places[source] != places[target]
    cost = 1.0 + detour * (crossing & np.isin(target, grid.goals))
    starts = [Start(np.array([start]), np.zeros(1))]
    problem = Problem(build_graph(source, target, cost, places), letters, starts)
    monitor = read(grid, formula).after(grid.letters[start])
    run = best_run(problem, monitor, checkpoint)
    if run is None or run.cycle is not None:
        raise NoPlanError(f"no finite run of this grid satisfies {formula}")

    system = nx.DiGraph()
    system.add_nodes_from((place, {"letter": letter}) for place, letter in enumerate(letters))
    system.add_edges_from(np.transpose([places[source], places[target]])[crossing].tolist())
    if abstraction == "pruned":
        pruned = prune(label_edges(system, checkpoint), checkpoint)
        skills = label_only_run(pruned, problem, monitor, checkpoint)[1]
        return [parse_task(skill, grid.names) for skill in skills]
    visited = [place for place, _ in itertools.groupby(places[run.prefix].tolist())]
    return [
        edge_task(letters, letters[left], set(system[left]), entered)
        for left, entered in itertools.pairwise(visited)
        if letters[entered]
    ]


def drive(grid, policies, start):
    """Run each policy, a function from a cell to an action, until it stays. Return the cells passed."""
    path = [start]
    for policy in policies:
        for _ in range(MAX_STEPS):
            if (action := policy(path[-1])) == STAY:
                break
            path.append(int(grid.moves[path[-1], action]))
    return path


def satisfies(grid, formula, path):
    monitor = read(grid, formula)
    for letter in grid.word(path):
        monitor = monitor.after(letter)
    return monitor.satisfied_by_staying
