"""The cheapest accepting cycle of the product, by branch and bound on where it closes."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np

from comp_ltl_ros.planning.astar import AStar, Path
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.product import Numbering, Product
from comp_ltl_ros.world.graph import Graph
from comp_ltl_ros.world.shapes import Indices

_PREFIX_WEIGHT = 0.002  # of cycles that cost all but the same, this prefers the nearer
_CLOSE_ENOUGH = 0.998  # a cycle this near to the bound is as good as the roadmap's sampling allows
_CLOSED = -1


class _Lap:
    """The product within one component, with a record of the marks met since leaving `home`."""

    def __init__(
        self, product: Product, component: set[int], home: int, marks: int, homecoming: set[int]
    ) -> None:
        self.kind_of, self.levels = product.kind_of, marks.bit_count() + len(component) + 1
        self.states: Numbering[tuple[int, int]] = Numbering()
        self.start, self._end = self.states((home, 0)), self.states((home, _CLOSED))
        self._product, self._component, self._home = product, component, home
        self._marks, self._homecoming = marks, homecoming

    def targets(self, state: int) -> list[list[int]]:
        inner, met = self.states.keys[state]
        by_kind = []
        for kind, moves in enumerate(self._product.moves(inner)):
            keys = [(t, (met | m) & self._marks) for t, m in moves if t in self._component and met != _CLOSED]
            closes = kind in self._homecoming and (self._home, self._marks) in keys
            by_kind.append([*map(self.states, keys), *[self._end] * closes])
        return by_kind

    def goals(self, state: int) -> list[bool]:
        return [state == self._end] * len(self._product.moves(self._home))

    def level(self, state: int) -> int:
        return self.states.keys[state][1].bit_count()


class _Anchors(NamedTuple):
    """Nodes through which a lap may close, with the search for such laps."""

    lap: _Lap
    search: AStar
    home: int
    nodes: Indices


def cheapest_cycle(
    problem: Problem, product: Product, reached: AStar, width: int, checkpoint: Checkpoint
) -> tuple[Path | None, bool]:
    """Return the cheapest accepting cycle among what an exhausted search reached, and whether that is proven.

    A lap from any of some anchors to any of them bounds the cycles through them from below. If it
    ends where it began it is a cycle; if not, the anchors are split between its two ends.
    """
    ticket = itertools.count()
    queue: list[tuple[float, int, _Anchors, Path | None]] = [
        (0.0, next(ticket), anchors, None)
        for anchors in _anchors(problem, product, reached, width, checkpoint)
    ]
    searches = [anchors.search for _, _, anchors, _ in queue]
    cycle, bound = None, math.inf
    while queue and queue[0][0] < bound:
        least, _, anchors, path = heapq.heappop(queue)
        lap, search, home, nodes = anchors
        if path is not None:
            for half in _split(problem.graph, nodes, path):
                heapq.heappush(queue, (least, next(ticket), anchors._replace(nodes=half), None))
            continue
        ends = np.zeros(len(problem.graph.place), bool)
        ends[nodes] = True
        to_get_there = reached.costs_in(home)
        path = search.search([(nodes, _PREFIX_WEIGHT * to_get_there[nodes], lap.start)], ends, bound)
        if path is not None and path.nodes[0] != path.nodes[-1]:
            heapq.heappush(queue, (path.cost, next(ticket), anchors, path))
        elif path is not None:
            states = np.array([lap.states.keys[state][0] for state in path.states])
            cycle = Path(path.nodes, states, path.cost - _PREFIX_WEIGHT * to_get_there[path.nodes[0]])
            bound = _CLOSE_ENOUGH * path.cost
    return cycle, all(search.complete for search in searches)


def _anchors(
    problem: Problem, product: Product, reached: AStar, width: int, checkpoint: Checkpoint
) -> Iterator[_Anchors]:
    """Yield the entries at which each component meets its rarest mark: every accepting cycle passes one."""
    entries = problem.graph.entries
    entry_kind = product.kind_of[problem.graph.place[entries]]
    kind_size = np.bincount(entry_kind, minlength=int(product.kind_of.max()) + 1).tolist()
    for component, arrivals in _components(product, reached.states):
        masks = [1 << mark for mark in range(product.marks)]
        masks = [mask for mask in masks if not all(marks & mask for *_, marks in arrivals)]
        meeting = [
            {(t, kind) for t, kind, marks in arrivals if marks & mask == mask} for mask in masks or [0]
        ]
        rarest = min(meeting, key=lambda arrivals: sum(kind_size[kind] for _, kind in arrivals))
        for home in sorted({target for target, _ in rarest}):
            kinds = {kind for target, kind in rarest if target == home}
            nodes = entries[np.isin(entry_kind, list(kinds)) & np.isfinite(reached.costs_in(home)[entries])]
            if len(nodes):
                lap = _Lap(product, component, home, sum(masks), kinds)
                lap_width = max(width * product.levels // (len(masks) + 1), 2 * len(component))
                yield _Anchors(lap, AStar(problem, lap, [lap.start], lap_width, checkpoint), home, nodes)


def _components(product: Product, states: list[int]) -> Iterator[tuple[set[int], set[tuple[int, int, int]]]]:
    """Yield each strongly connected set of states, and its inner moves as (target, kind of letter, marks)."""
    admitted = set(states)
    moves = {
        state: [
            (t, kind, marks)
            for kind, row in enumerate(product.moves(state))
            for t, marks in row
            if t in admitted
        ]
        for state in states
    }
    graph = nx.DiGraph()
    graph.add_edges_from({(state, target) for state, row in moves.items() for target, _, _ in row})
    for component in nx.strongly_connected_components(graph):
        yield component, {move for state in component for move in moves[state] if move[0] in component}


def _split(graph: Graph, nodes: Indices, path: Path) -> tuple[Indices, Indices]:
    """Part the nodes so that the path's two ends are on different sides."""
    low, high = sorted(path.nodes[[0, -1]])
    if graph.place[low] != graph.place[high]:
        with_low = graph.place[nodes] < (graph.place[low] + graph.place[high]) / 2
    else:
        with_low = nodes < (low + high) / 2  # numbered along the rims, so neighbours stay together
    return nodes[with_low], nodes[~with_low]
