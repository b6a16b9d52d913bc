"""Dijkstra's search over pairs of a node and an automaton state, neither listed in advance."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.product import Walkable
from comp_ltl_ros.world.graph import Graph, heap_drop, heap_push
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

MAX_PAIRS = 40_000_000  # of a node and a state; this bounds the memory to about 2 GB

_UNSEEN, _DROPPED = -1, -2
_FOUND, _EXHAUSTED, _NEW_STATE, _FULL, _PAUSED = range(5)
_SLICE = 200_000  # steps between looks at the clock


class Path(NamedTuple):
    nodes: Indices
    states: Indices  # the automaton's, once it has read the node's letter
    cost: float


class _Tables(NamedTuple):
    """The automaton states met so far. Each has a row."""

    row_of: Indices
    first: Indices  # by row and kind of letter: where its slice of `targets` starts
    targets: Indices
    goal: Flags  # by row and kind of letter
    best: Floats  # by row and node


class _Frontier(NamedTuple):
    """A heap of steps. A step is a node, a state, the step before, and whether it proved the cheapest."""

    costs: Floats
    heap: Indices
    steps: np.ndarray
    sizes: Indices  # of the heap and of `steps`


class Dijkstra:
    """Admits `width` automaton states for each level of progress, the cheapest to reach.

    So it is exact while `complete` is true, and a beam search after that.
    """

    def __init__(self, graph: Graph, automaton: Walkable, width: int, checkpoint: Checkpoint) -> None:
        self.complete = True
        self.states: list[int] = []  # by row
        self._graph, self._automaton, self._width, self._checkpoint = graph, automaton, width, checkpoint
        self._kind = automaton.kind_of[graph.place]
        self._admitted: Counter[int] = Counter()
        kinds = int(automaton.kind_of.max()) + 1
        self._used_targets = 0
        self._tables = _Tables(
            np.full(64, _UNSEEN),
            np.zeros((8, kinds + 1), np.int64),
            np.zeros(64, np.int64),
            np.zeros((8, kinds), bool),
            np.empty((8, len(graph.place))),
        )
        size = 4 * len(graph.place) + 64
        self._frontier = _Frontier(
            np.empty(size), np.empty(size, np.int64), np.empty((size, 4), np.int32), np.zeros(2, np.int64)
        )

    def search(
        self, seeds: Iterable[tuple[Indices, Floats, int]], ends: Flags, bound: float = math.inf
    ) -> Path | None:
        """Return the cheapest path under the bound from (nodes, costs, state) to a goal at one of `ends`."""
        self._tables.best[: len(self.states)] = math.inf
        self._frontier.sizes[:] = 0
        for nodes, costs, state in seeds:
            self._know(state)
            self._make_room(len(nodes))
            _seed(self._frontier, nodes, costs, state)
        while True:
            self._checkpoint()
            outcome, value = _advance(self._graph, self._kind, self._tables, self._frontier, ends, bound)
            if outcome == _FOUND:
                return self._path(value, self._frontier.costs[0])
            if outcome == _EXHAUSTED:
                return None
            if outcome == _NEW_STATE:
                self._admit(value)
            elif outcome == _FULL:
                self._make_room(value)

    @property
    def costs(self) -> Floats:
        """By row and node: the least cost found in the last search."""
        return self._tables.best[: len(self.states)]

    def costs_in(self, state: int) -> Floats:
        return self._tables.best[self._tables.row_of[state]]

    def path_to(self, node: int, state: int) -> Path:
        """Return the cheapest path to a pair that the last search, run to exhaustion, reached."""
        steps = self._frontier.steps[: self._frontier.sizes[1]]
        arrivals = np.flatnonzero((steps[:, 0] == node) & (steps[:, 1] == state))
        return self._path(next(step for step in arrivals if steps[step, 3]), self.costs_in(state)[node])

    def _path(self, step: int, cost: float) -> Path:
        steps = _steps_to(self._frontier.steps, step)
        return Path(steps[:, 0].copy(), steps[:, 1].copy(), float(cost))

    def _admit(self, state: int) -> None:
        level = self._automaton.level(state)
        if self._admitted[level] >= self._width:
            self._tables.row_of[state] = _DROPPED
            self.complete = False
            return
        self._admitted[level] += 1
        row = len(self.states)
        if (row + 1) * max(len(self._kind), 1000) > MAX_PAIRS:
            raise LimitError(
                f"the search passed the limit of {MAX_PAIRS:,} states; split the mission into several"
            )
        by_kind = self._automaton.targets(state)
        targets = [target for kind in by_kind for target in kind]
        self._know(max(targets, default=0))
        used = self._used_targets
        self._used_targets += len(targets)
        old = self._tables
        self._tables = new = old._replace(
            first=_at_least(old.first, row + 1),
            targets=_at_least(old.targets, self._used_targets),
            goal=_at_least(old.goal, row + 1),
            best=_at_least(old.best, row + 1),
        )
        new.row_of[state] = row
        new.first[row] = np.cumsum([used, *map(len, by_kind)])
        new.targets[used : self._used_targets] = targets
        new.goal[row] = self._automaton.goals(state)
        new.best[row] = math.inf
        self.states.append(state)

    def _know(self, state: int) -> None:
        if state >= len(known := self._tables.row_of):
            self._tables = self._tables._replace(row_of=np.append(known, np.full(state + 1, _UNSEEN)))

    def _make_room(self, more: int) -> None:
        costs, heap, steps, sizes = self._frontier
        if sizes[1] + more > 3 * MAX_PAIRS // 2:
            raise LimitError(
                f"the search passed the limit of {MAX_PAIRS:,} states; split the mission into several"
            )
        waiting, taken = sizes + more
        self._frontier = _Frontier(
            _at_least(costs, waiting), _at_least(heap, waiting), _at_least(steps, taken), sizes
        )


def _at_least(array: np.ndarray, rows: int) -> np.ndarray:
    if rows <= len(array):
        return array
    larger = np.empty((2 * rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@njit(inline="always")
def _push(frontier: _Frontier, cost: float, node: int, state: int, before: int) -> None:
    step = frontier.sizes[1]
    frontier.steps[step, 0], frontier.steps[step, 1], frontier.steps[step, 2] = node, state, before
    frontier.steps[step, 3] = False
    heap_push(frontier.costs, frontier.heap, frontier.sizes[0], cost, step)
    frontier.sizes[0] += 1
    frontier.sizes[1] += 1


@njit(cache=True)
def _seed(frontier: _Frontier, nodes: Indices, costs: Floats, state: int) -> None:
    for index in range(len(nodes)):
        _push(frontier, costs[index], nodes[index], state, -1)


@njit(cache=True, nogil=True, _nrt=False)
def _advance(
    graph: Graph, kind: Indices, tables: _Tables, frontier: _Frontier, ends: Flags, bound: float
) -> tuple[int, int]:
    """Search until there is an answer, or something that only the caller can do."""
    row_of, first, targets, goal, best = tables
    for _ in range(_SLICE):
        if frontier.sizes[0] == 0 or frontier.costs[0] >= bound:
            return _EXHAUSTED, 0
        cost, step = frontier.costs[0], frontier.heap[0]
        node, state = frontier.steps[step, 0], frontier.steps[step, 1]
        row = row_of[state]
        if row == _UNSEEN:
            return _NEW_STATE, state
        if row == _DROPPED or cost > best[row, node]:
            heap_drop(frontier.costs, frontier.heap, frontier.sizes[0])
            frontier.sizes[0] -= 1
            continue
        if goal[row, kind[node]] and ends[node]:
            return _FOUND, step
        room = graph.first[node + 1] - graph.first[node]
        room *= 1 + first[row, first.shape[1] - 1] - first[row, 0]
        if frontier.sizes[0] + room > len(frontier.heap) or frontier.sizes[1] + room > len(frontier.steps):
            return _FULL, room
        heap_drop(frontier.costs, frontier.heap, frontier.sizes[0])
        frontier.sizes[0] -= 1
        best[row, node], frontier.steps[step, 3] = cost, True
        for edge in range(graph.first[node], graph.first[node + 1]):
            target, total = graph.target[edge], cost + graph.cost[edge]
            if graph.place[target] == graph.place[node]:
                if total < best[row, target] - 1e-9:
                    best[row, target] = total
                    _push(frontier, total, target, state, step)
                continue
            for slot in range(first[row, kind[target]], first[row, kind[target] + 1]):
                next_row = row_of[targets[slot]]
                if next_row >= 0 and total < best[next_row, target] - 1e-9:
                    best[next_row, target] = total
                elif next_row != _UNSEEN:
                    continue
                _push(frontier, total, target, targets[slot], step)
    return _PAUSED, 0


@njit(cache=True)
def _steps_to(steps: np.ndarray, last: int) -> Indices:
    chain = [last]
    while steps[chain[-1], 2] >= 0:
        chain.append(steps[chain[-1], 2])
    return steps[np.array(chain[::-1])].astype(np.int64)
