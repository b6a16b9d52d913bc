"""The cheapest accepting cycle of the product, by branch and bound on where it closes."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np

from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.dijkstra import Dijkstra, Path
from comp_ltl_ros.planning.product import Numbering, Product
from comp_ltl_ros.world.graph import Graph
from comp_ltl_ros.world.shapes import Indices

_PREFIX_WEIGHT = 0.002  # of cycles that cost all but the same, this prefers the nearer


class _Lap:
    """The product within one component, with a record of the marks met since leaving `home`."""

    def __init__(self, product: Product, component: set[int], home: int, marks: int) -> None:
        self.kind_of = product.kind_of
        self.states: Numbering[tuple[int, int]] = Numbering()
        self._product, self._component = product, component
        self._moved = 1 << product.marks  # met by every letter, so that a lap is never empty
        self._wanted = marks | self._moved
        self.start, self._end = self.states((home, 0)), self.states((home, self._wanted))

    def targets(self, state: int) -> list[list[int]]:
        inner, met = self.states.keys[state]
        return [
            [
                self.states((t, (met | m | self._moved) & self._wanted))
                for t, m in moves
                if t in self._component
            ]
            for moves in self._product.moves(inner)
        ]

    def goals(self, state: int) -> list[bool]:
        return [state == self._end] * len(self._product.moves(self.states.keys[state][0]))

    def level(self, state: int) -> int:
        return self.states.keys[state][1].bit_count()


class _Anchors(NamedTuple):
    """Nodes through which a lap may close, with the search for such laps."""

    lap: _Lap
    search: Dijkstra
    home: int
    nodes: Indices


def cheapest_cycle(
    graph: Graph, product: Product, reached: Dijkstra, width: int, checkpoint: Checkpoint
) -> tuple[Path | None, bool]:
    """Return the cheapest accepting cycle among what an exhausted search reached, and whether that is proven.

    A lap from any of some anchors to any of them bounds the cycles through them from below. If it
    ends where it began it is a cycle; if not, the anchors are split between its two ends.
    """
    ticket = itertools.count()
    queue: list[tuple[float, int, _Anchors, Path | None]] = [
        (0.0, next(ticket), anchors, None) for anchors in _anchors(graph, product, reached, width, checkpoint)
    ]
    searches = [anchors.search for _, _, anchors, _ in queue]
    cycle, bound = None, math.inf
    while queue and queue[0][0] < bound - 1e-6:
        least, _, anchors, path = heapq.heappop(queue)
        lap, search, home, nodes = anchors
        if path is not None:
            for half in _split(graph, nodes, path):
                heapq.heappush(queue, (least, next(ticket), anchors._replace(nodes=half), None))
            continue
        ends = np.zeros(len(graph.place), bool)
        ends[nodes] = True
        handicap = _PREFIX_WEIGHT * reached.costs_in(home)
        path = search.search([(nodes, handicap[nodes], lap.start)], ends, bound)
        if path is not None and path.nodes[0] != path.nodes[-1]:
            heapq.heappush(queue, (path.cost, next(ticket), anchors, path))
        elif path is not None:
            states = np.array([lap.states.keys[state][0] for state in path.states])
            cycle, bound = Path(path.nodes, states, path.cost - handicap[path.nodes[0]]), path.cost
    return cycle, all(search.complete for search in searches)


def _anchors(
    graph: Graph, product: Product, reached: Dijkstra, width: int, checkpoint: Checkpoint
) -> Iterator[_Anchors]:
    """Yield the entries at which each component meets its rarest mark: every accepting cycle passes one."""
    kind = product.kind_of[graph.place]
    kind_size = np.bincount(kind[graph.entries], minlength=int(product.kind_of.max()) + 1).tolist()
    admitted = set(reached.states)
    moves = [
        (state, target, letter, marks)
        for state in reached.states
        for letter, options in enumerate(product.moves(state))
        for target, marks in options
        if target in admitted
    ]
    components = list(nx.strongly_connected_components(nx.DiGraph([move[:2] for move in moves])))
    number = {state: index for index, component in enumerate(components) for state in component}
    inner: list[set[tuple[int, int, int]]] = [set() for _ in components]
    for state, target, letter, marks in moves:
        if number[state] == number[target]:
            inner[number[state]].add((target, letter, marks))

    for component, arrivals in zip(components, inner, strict=True):
        masks = [1 << mark for mark in range(product.marks)]
        masks = [mask for mask in masks if not all(marks & mask for *_, marks in arrivals)]
        meeting = [
            {(t, letter) for t, letter, marks in arrivals if marks & mask == mask} for mask in masks or [0]
        ]
        rarest = min(meeting, key=lambda arrivals: sum(kind_size[letter] for _, letter in arrivals))
        for home in sorted({target for target, _ in rarest}):
            nodes = graph.entries[np.isin(kind[graph.entries], [letter for t, letter in rarest if t == home])]
            nodes = nodes[np.isfinite(reached.costs_in(home)[nodes])]
            lap = _Lap(product, component, home, sum(masks))
            lap_width = max(width * product.levels // (len(masks) + 1), 2 * len(component))
            yield _Anchors(lap, Dijkstra(graph, lap, lap_width, checkpoint), home, nodes)


def _split(graph: Graph, nodes: Indices, path: Path) -> tuple[Indices, Indices]:
    """Part the nodes so that the path's two ends are on different sides."""
    first, last = path.nodes[:1], path.nodes[-1:]
    places = graph.place[nodes]
    if graph.place[first] != graph.place[last]:
        with_first = places <= min(graph.place[first], graph.place[last])
    else:
        with_first = nodes <= (first + last) // 2  # numbered along the rims, so neighbours stay together
    return nodes[with_first], nodes[~with_first]
