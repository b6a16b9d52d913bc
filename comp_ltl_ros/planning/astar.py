"""A* over pairs of a node and an automaton state, neither listed in advance."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.planning.budget import OUTDONE, UNLISTED, Labels, after_edge, enlist, new_labels
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.guide import NO_GUIDE, Guide, Tables, estimate, find_stops, settle
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.product import Walkable
from comp_ltl_ros.world.graph import Graph, heap_drop, heap_push
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

MAX_PAIRS = 30_000_000  # of a node and a state; this keeps a search under about 2 GB

_MOST_GUIDED = 200  # states; a larger automaton is searched with no estimate
_FEWEST_GUIDED = 5000  # nodes; on a smaller site with work, making the estimate takes longer than it saves
_UNSEEN, _DROPPED = -1, -2
_FOUND, _EXHAUSTED, _NEW_STATE, _FULL, _PAUSED = range(5)
_SLICE = 200_000  # steps between looks at the clock


class Path(NamedTuple):
    nodes: Indices
    states: Indices  # the automaton's, once it has read the node's letter
    cost: float


class Seed(NamedTuple):
    """Nodes at which a path may begin in some state."""

    nodes: Indices
    costs: Floats
    state: int
    standing: Floats | None = None  # with a budget: each one's seconds and charge; by default 0 and full


class _Frontier(NamedTuple):
    """Steps taken, and a heap of those still to follow up. A step is a node, a state and the step before."""

    steps: np.ndarray
    spent: Floats  # by step
    keys: Floats
    heap: Indices
    sizes: Indices  # of the heap and of `steps`


class AStar:
    """Admits `width` automaton states for each level of progress, the cheapest to reach.

    So it is exact while `complete` is true, and a beam search after that.
    """

    def __init__(
        self,
        problem: Problem,
        automaton: Walkable,
        initial: Sequence[int],
        width: int,
        checkpoint: Checkpoint,
    ) -> None:
        self.complete = True
        self.states: list[int] = []  # by row
        self._problem, self._automaton, self._width, self._checkpoint = problem, automaton, width, checkpoint
        self._kind = automaton.kind_of[problem.graph.place]
        self._in_crossing = problem.in_crossing
        self._admitted: Counter[int] = Counter()
        self._used_targets = 0
        is_small = problem.work is not None and len(self._kind) < _FEWEST_GUIDED
        known = [] if is_small else _all_states(automaton, initial, _MOST_GUIDED)
        rows, kinds = max(len(known), 4), int(automaton.kind_of.max()) + 1
        self._tables = Tables(
            np.full(64, _UNSEEN),
            np.zeros((rows, kinds + 1), np.int64),
            np.zeros(64, np.int64),
            np.zeros((rows, kinds), bool),
            np.empty((rows, len(self._kind))),
        )
        room = 16384
        self._frontier = _Frontier(
            np.empty((room, 3), np.int32),
            np.empty(room),
            np.empty(room),
            np.empty(room, np.int64),
            np.zeros(2, np.int64),
        )
        self._guide, self._labels = NO_GUIDE, new_labels(problem.budget, problem.uses, len(self._kind))
        for state in known:
            self._add_row(state)
        if known and problem.landmarks is not None:
            self._guide = find_stops(
                self._tables, len(known), self._kind, problem.graph.entries, problem.landmarks
            )

    def search(self, seeds: Iterable[Seed], ends: Flags, bound: float = math.inf) -> Path | None:
        """Return the cheapest path under the bound from a seed to a goal at one of `ends`."""
        _forget(self._tables, self._frontier, self._labels)
        if self._problem.landmarks is not None:
            settle(self._guide, self._tables, self._kind, self._problem.landmarks.toll, ends)
        for nodes, costs, state, standing in seeds:
            self._know(state)
            self._make_room(len(nodes))
            if standing is None:
                standing = np.full((len(nodes), 2), (0.0, self._labels.full_charge))
            _seed(*self._arrays, nodes, costs, state, standing)
        while True:
            self._checkpoint()
            outcome, value = _advance(self._problem.graph, *self._arrays, self._in_crossing, ends, bound)
            if outcome == _FOUND:
                return self._path(value)
            if outcome == _EXHAUSTED:
                return None
            if outcome == _NEW_STATE:
                self._admit(value)
            elif outcome == _FULL:
                self._make_room(value)

    @property
    def _arrays(self) -> tuple[Indices, Tables, Guide, _Frontier, Labels]:
        return self._kind, self._tables, self._guide, self._frontier, self._labels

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
        return self._path(int(arrivals[np.argmin(self._frontier.spent[arrivals])]))

    def _path(self, last: int) -> Path:
        steps, chain = self._frontier.steps, [last]
        while (before := steps.item(chain[-1], 2)) >= 0:
            chain.append(before)
        nodes, states, _ = steps[chain[::-1]].T.astype(np.int64, order="C")
        return Path(nodes, states, float(self._frontier.spent[last]))

    def _admit(self, state: int) -> None:
        level = self._automaton.level(state)
        self._admitted[level] += 1
        if self._admitted[level] <= self._width:
            self._add_row(state)
        else:
            self._tables.row_of[state] = _DROPPED
            self.complete = False

    def _add_row(self, state: int) -> None:
        row = len(self.states)
        _check_size((row + 1) * max(len(self._kind), 1000))
        by_kind = self._automaton.targets(state)
        targets = [target for kind in by_kind for target in kind]
        self._know(max([state, *targets]))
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
        if (labels := self._labels).limited:
            self._labels = labels._replace(
                due=_at_least(labels.due, row + 1), latest=_at_least(labels.latest, row + 1)
            )
            self._labels.due[row], self._labels.latest[row] = self._automaton.due(state), -1

    def _know(self, state: int) -> None:
        if state >= len(known := self._tables.row_of):
            self._tables = self._tables._replace(row_of=np.append(known, np.full(state + 1, _UNSEEN)))

    def _make_room(self, more: int) -> None:
        steps, spent, keys, heap, sizes = self._frontier
        waiting, taken = sizes + more
        _check_size(taken // 2)
        grown = (
            _at_least(steps, taken),
            _at_least(spent, taken),
            _at_least(keys, waiting),
            _at_least(heap, waiting),
        )
        self._frontier = _Frontier(*grown, sizes)
        if (labels := self._labels).limited:
            rival, standing = (_at_least(own, len(grown[0])) for own in (labels.rival, labels.standing))
            self._labels = labels._replace(rival=rival, standing=standing)


def _all_states(automaton: Walkable, initial: Sequence[int], most: int) -> list[int]:
    """Return every state that follows the initial ones, or none if they are too many."""
    states, seen = list(initial), set(initial)
    for state in states:
        new = {target for kind in automaton.targets(state) for target in kind} - seen
        seen |= new
        states += sorted(new)
        if len(states) > most:
            return []
    return states


def _check_size(pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise LimitError(
            f"the search passed the limit of {MAX_PAIRS:,} states; split the mission into several"
        )


def _at_least(array: np.ndarray, rows: int) -> np.ndarray:
    if rows <= len(array):
        return array
    larger = np.empty((2 * rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@njit(cache=True)
def _forget(tables: Tables, frontier: _Frontier, labels: Labels) -> None:
    for step in range(frontier.sizes[1]):
        row = tables.row_of[frontier.steps[step, 1]]
        if row >= 0:
            tables.best[row, frontier.steps[step, 0]] = math.inf
            if labels.limited:
                labels.latest[row, frontier.steps[step, 0]] = -1
    frontier.sizes.fill(0)


@njit(inline="always")
def _offer(
    kind: Indices,
    tables: Tables,
    guide: Guide,
    frontier: _Frontier,
    labels: Labels,
    node: int,
    state: int,
    before: int,
    totals: tuple[float, float, float],
) -> None:
    """Take a step with its cost, seconds and charge, unless its pair has been reached as well."""
    row, step, cost = tables.row_of[state], frontier.sizes[1], totals[0]
    if labels.limited:
        frontier.spent[step], labels.rival[step] = cost, UNLISTED
        labels.standing[step, 0], labels.standing[step, 1] = totals[1], totals[2]
        is_new = row >= 0 and enlist(labels, frontier.spent, row, node, step)
    else:
        is_new = row >= 0 and cost < tables.best[row, node] - 1e-9
    if is_new or row == _UNSEEN:
        key = cost
        if row >= 0:
            tables.best[row, node] = min(cost, tables.best[row, node])
            key += 0.0 if tables.goal[row, kind[node]] else estimate(guide, row, node)
        frontier.steps[step, 0], frontier.steps[step, 1], frontier.steps[step, 2] = node, state, before
        frontier.spent[step] = cost
        heap_push(frontier.keys, frontier.heap, frontier.sizes[0], key, step)
        frontier.sizes[0] += 1
        frontier.sizes[1] += 1


@njit(cache=True, _nrt=False)
def _seed(
    kind: Indices,
    tables: Tables,
    guide: Guide,
    frontier: _Frontier,
    labels: Labels,
    nodes: Indices,
    costs: Floats,
    state: int,
    standing: Floats,
) -> None:
    for index in range(len(nodes)):
        totals = costs[index], standing[index, 0], standing[index, 1]
        _offer(kind, tables, guide, frontier, labels, nodes[index], state, -1, totals)


@njit(cache=True, nogil=True, _nrt=False)
def _advance(
    graph: Graph,
    kind: Indices,
    tables: Tables,
    guide: Guide,
    frontier: _Frontier,
    labels: Labels,
    in_crossing: Flags,
    ends: Flags,
    bound: float,
) -> tuple[int, int]:
    """Search until there is an answer, or something that only the caller can do."""
    row_of, first, targets, goal, best = tables
    for _ in range(_SLICE):
        if frontier.sizes[0] == 0 or frontier.keys[0] >= bound:
            return _EXHAUSTED, 0
        step = frontier.heap[0]
        node, state, cost = frontier.steps[step, 0], frontier.steps[step, 1], frontier.spent[step]
        row = row_of[state]
        if row == _UNSEEN:
            return _NEW_STATE, state
        if labels.limited and row >= 0:
            if labels.rival[step] == UNLISTED:
                enlist(labels, frontier.spent, row, node, step)
            live = labels.rival[step] != OUTDONE
        else:
            live = row >= 0 and cost <= best[row, node]
        if live and goal[row, kind[node]] and ends[node]:
            return _FOUND, step
        room = graph.first[node + 1] - graph.first[node]
        room *= 1 + first[row, first.shape[1] - 1] - first[row, 0] if live else 0
        if frontier.sizes[0] + room > len(frontier.heap) or frontier.sizes[1] + room > len(frontier.steps):
            return _FULL, room
        heap_drop(frontier.keys, frontier.heap, frontier.sizes[0])
        frontier.sizes[0] -= 1
        if not live or goal[row, kind[node]]:
            continue
        best[row, node] = min(cost, best[row, node])
        for edge in range(graph.first[node], graph.first[node + 1]):
            target, total = graph.target[edge], cost + graph.cost[edge]
            allowed, seconds, charge = (
                after_edge(labels, step, row, edge) if labels.limited else (True, 0.0, 0.0)
            )
            if not allowed:
                continue
            totals = total, seconds, charge
            if graph.place[target] != graph.place[node] and not in_crossing[node]:
                for slot in range(first[row, kind[target]], first[row, kind[target] + 1]):
                    _offer(kind, tables, guide, frontier, labels, target, targets[slot], step, totals)
            elif labels.limited or total < best[row, target]:
                _offer(kind, tables, guide, frontier, labels, target, state, step, totals)
    return _PAUSED, 0
