"""The cheapest accepting cycle of the product, by branch and bound on where it closes."""

import heapq
import itertools
import math
from collections.abc import Iterator

import networkx as nx
import numpy as np

from comp_ltl_ros.planning.astar import AStar, Path, Seed
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.product import Numbering, Product
from comp_ltl_ros.world.graph import Graph
from comp_ltl_ros.world.shapes import Floats, Indices

_PREFIX_WEIGHT = 0.002  # of cycles that cost all but the same, this prefers the nearer
_CLOSE_ENOUGH = 0.998  # a cycle this near to the bound is as good as the roadmap's sampling allows
_CLOSED = -1


class _Lap:
    """The product within one component, with a record of the marks met since leaving `home`."""

    def __init__(
        self, product: Product, component: set[int], home: int, marks: int, homecoming: set[int]
    ) -> None:
        self.kind_of, self.levels = product.kind_of, marks.bit_count() + 1
        self.least_width = len(component) + 1  # with no marks to meet, all states are on one level
        self.states: Numbering[tuple[int, int]] = Numbering()
        self.start, self._end = self.states((home, 0)), self.states((home, _CLOSED))
        self._product, self._component, self.home = product, component, home
        self._marks, self.homecoming = marks, homecoming

    def targets(self, state: int) -> list[list[int]]:
        inner, met = self.states.keys[state]
        by_kind = []
        for kind, moves in enumerate(self._product.moves(inner)):
            keys = [(t, (met | m) & self._marks) for t, m in moves if t in self._component and met != _CLOSED]
            closes = kind in self.homecoming and (self.home, self._marks) in keys
            by_kind.append([*map(self.states, keys), *[self._end] * closes])
        return by_kind

    def goals(self, state: int) -> list[bool]:
        return [state == self._end] * len(self._product.moves(self.home))

    def level(self, state: int) -> int:
        return self.states.keys[state][1].bit_count()

    def due(self, state: int) -> float:
        return math.inf


def cheapest_cycle(
    problem: Problem, product: Product, reached: AStar, most_states: int, checkpoint: Checkpoint
) -> tuple[Path | None, bool]:
    """Return the cheapest accepting cycle among what an exhausted search reached, and whether that is proven.

    Once the laps have taken `most_states` automaton states, the best cycle so far is the answer.
    """
    any_will_do = bool(product.anchor_mark)  # a lap that recharges only shows that the patrol can go on
    best, bound, proven, states = None, math.inf, True, 0
    laps = sorted(
        _laps(problem, product, reached), key=lambda pair: reached.costs_in(pair[0].home)[pair[1]].min()
    )
    for lap, anchors in laps:
        if best and (any_will_do or states > most_states):
            return best, False
        search = AStar(problem, lap, [lap.start], max(most_states // lap.levels, lap.least_width), checkpoint)
        handicap = _PREFIX_WEIGHT * reached.costs_in(lap.home)
        if path := _closed_lap(problem.graph, search, lap.start, anchors, handicap, bound, any_will_do):
            inner = np.array([lap.states.keys[state][0] for state in path.states])
            best = Path(path.nodes, inner, path.cost - handicap[path.nodes[0]])
            bound = _CLOSE_ENOUGH * path.cost
        proven &= search.complete
        states += len(search.states)
    return best, proven and not (best and any_will_do)


def _closed_lap(
    graph: Graph,
    search: AStar,
    start: int,
    anchors: Indices,
    handicap: Floats,
    bound: float,
    any_will_do: bool,
) -> Path | None:
    """Return the cheapest lap under the bound that ends at the anchor where it began.

    A lap from any of some anchors to any of them bounds the cycles through them from below. If it
    is not closed, the anchors are split between its two ends.
    """
    ticket, best = itertools.count(), None
    queue = [(0.0, next(ticket), anchors)]
    while queue and queue[0][0] < bound and (not best or (search.complete and not any_will_do)):
        nodes = heapq.heappop(queue)[2]
        ends = np.zeros(len(graph.place), bool)
        ends[nodes] = True
        path = search.search([Seed(nodes, handicap[nodes], start)], ends, bound)
        if path and path.nodes[0] == path.nodes[-1]:
            best, bound = path, _CLOSE_ENOUGH * path.cost
        elif path:
            for half in _split(graph, nodes, path):
                heapq.heappush(queue, (path.cost, next(ticket), half))
            if any_will_do or not search.complete:  # with nothing to prove, try the likeliest anchor first
                heapq.heappush(queue, (0.0, next(ticket), path.nodes[-1:]))
    return best


def _laps(problem: Problem, product: Product, reached: AStar) -> Iterator[tuple[_Lap, Indices]]:
    """Yield laps and their anchors: where a component meets its rarest mark, as every cycle must."""
    entries = problem.graph.entries
    entry_kind = product.kind_of[problem.graph.place[entries]]
    kind_size = np.bincount(entry_kind, minlength=int(product.kind_of.max()) + 1).tolist()
    for component, arrivals in _components(product, reached.states):
        masks = [1 << mark for mark in range(product.marks)]
        masks = [mask for mask in masks if not all(marks & mask for *_, marks in arrivals)]
        anchor_masks = [product.anchor_mark] if product.anchor_mark else masks or [0]
        meeting = [
            {(t, kind) for t, kind, marks in arrivals if marks & mask == mask} for mask in anchor_masks
        ]
        if not all(any(marks & mask for *_, marks in arrivals) for mask in masks):
            continue
        rarest = min(meeting, key=lambda arrivals: sum(kind_size[kind] for _, kind in arrivals))
        for home in sorted({target for target, _ in rarest}):
            kinds = {kind for target, kind in rarest if target == home}
            anchors = entries[np.isin(entry_kind, list(kinds)) & np.isfinite(reached.costs_in(home)[entries])]
            if len(anchors):
                yield _Lap(product, component, home, sum(masks), kinds), anchors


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
