"""The sites on the graph at which visits are made, the costs between them, and routes through them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.world.graph import Graph, heap_drop, heap_push, trace_back
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

FAR = 1e12  # in the place of an infinite distance

_MOST_SITES = 600
_MOST_IN_PLACE = 6  # sites
_ENOUGH_SAMPLES = 4  # so many single entries can stand for a place
_FEW_PLACES = 8  # of one visit; so many have a site however many other visits there are
_EFFORT = 4e7  # bounds sites x edges
_NOWHERE = np.zeros(0, np.int64)


class Sites(NamedTuple):
    """A site is a stretch of a place's entries. It costs the least that any of them does, each way."""

    nodes: list[Indices]
    visits: Indices  # the one made at each


class Arrivals(NamedTuple):
    """The cheapest ways from some seeds. A robot that is in a place has to leave it to arrive there again."""

    costs: Floats  # by node: of coming to it from another place
    last: np.ndarray  # by node: the one before that arrival, or -1 if it is a seed
    parent: np.ndarray  # by node: the one before on the cheapest way to be there

    def path_to(self, node: int) -> list[int]:
        return [*trace_back(self.parent, before), node] if (before := self.last.item(node)) >= 0 else [node]


class Stage(NamedTuple):
    """Driving on to a visit."""

    targets: Indices  # the entries at which it may be made
    needed: Indices  # the search goes on until it has reached these
    passable: Flags  # for each place


def grouped(graph: Graph, nodes: Indices, made: Indices) -> Sites:
    """Return few enough sites for some entries and their visits. Entries are numbered along the rims."""
    distinct = np.unique(made).tolist()
    share = min(_MOST_SITES, _EFFORT / len(graph.target)) / max(len(distinct), 1)
    groups, visits = [], []
    for visit in distinct:
        own = nodes[made == visit]
        places = np.unique(graph.place[own])
        count = min(len(places), max(int(share), _FEW_PLACES))
        for place in places[np.linspace(0, len(places), count, endpoint=False).astype(int)]:
            rim = own[graph.place[own] == place]
            parts = np.array_split(rim, min(max(int(share / count), 1), _MOST_IN_PLACE, len(rim)))
            # A stretch lets a tour come to one end and leave from the other, so single entries are truer.
            groups += parts if len(parts) < _ENOUGH_SAMPLES else [part[[len(part) // 2]] for part in parts]
            visits += [visit] * len(parts)
    return Sites(groups, np.array(visits, np.int64))


def distances_between(
    problem: Problem, sites: Sites, passable: Flags, closed: bool, checkpoint: Checkpoint
) -> Floats:
    """Return the costs from each site to each. A last row and column stand for a tour's start and its end."""
    nodes = np.concatenate(sites.nodes)
    first = np.cumsum([0, *map(len, sites.nodes[:-1])])
    distances = np.zeros((len(first) + 1, len(first) + 1))
    for row, seeds in enumerate([*sites.nodes, *[None] * (not closed)]):
        checkpoint()
        start = None if seeds is None else (seeds, np.zeros(len(seeds)))
        distances[row, :-1] = np.minimum.reduceat(
            arrivals(problem, start, passable, nodes).costs[nodes], first
        )
    return np.minimum(distances, FAR)


def route(
    problem: Problem, origin: int | None, stages: Sequence[Stage], checkpoint: Checkpoint
) -> tuple[list[int], list[int], float] | None:
    """Return the cheapest path from a node or the start through stages, where each ends, and its cost."""
    seeds = None if origin is None else (np.array([origin]), np.zeros(1))
    found = []
    for targets, needed, passable in stages:
        checkpoint()
        reached = arrivals(problem, seeds, passable, needed)
        nodes = targets[np.isfinite(reached.costs[targets])]
        if not len(nodes):
            return None
        seeds = nodes, reached.costs[nodes]
        found.append(reached._replace(costs=np.zeros(0)))
    assert seeds is not None, "there is a stage or an origin"
    backwards, ends = [int(seeds[0][seeds[1].argmin()])], []
    for reached in reversed(found):
        ends.append(len(backwards))
        backwards += reached.path_to(backwards[-1])[-2::-1]
    return backwards[::-1], [len(backwards) - end for end in reversed(ends)], float(seeds[1].min())


def arrivals(
    problem: Problem, seeds: tuple[Indices, Floats] | None, passable: Flags, needed: Indices = _NOWHERE
) -> Arrivals:
    """Search from some nodes or else the start, until the needed nodes have been reached or else all have."""
    graph, entering = problem.graph, []
    if seeds is None:
        starts = [
            start
            for start in problem.starts
            if not start.writes_letter
            or passable[graph.place[start.nodes[0]] if start.crossing is None else start.crossing]
        ]
        nodes = np.concatenate([_NOWHERE, *(start.nodes for start in starts)])
        seeds = nodes, np.concatenate([np.zeros(0), *(start.costs for start in starts)])
        entering = [start for start in starts if start.writes_letter]
    costs = np.full(len(graph.place), math.inf)
    for start in entering:
        costs[start.nodes] = np.minimum(costs[start.nodes], start.costs)
    return Arrivals(costs, *_arrive(graph, problem.in_crossing, passable, *seeds, needed, costs))


@njit(cache=True, nogil=True)
def _arrive(
    graph: Graph,
    in_crossing: Flags,
    passable: Flags,
    seeds: Indices,
    seed_costs: Floats,
    needed: Indices,
    costs: Floats,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the costs of arriving, by Dijkstra's method. Return `last` and `parent`."""
    best = np.full(len(costs), np.inf)
    last, parent = np.full(len(costs), -1, np.int32), np.full(len(costs), -1, np.int32)
    keys = np.empty(len(graph.target) + len(seeds))
    items = np.empty(len(keys), np.int64)
    size = settled = 0
    for index in range(len(seeds)):
        if seed_costs[index] < best[seeds[index]]:
            best[seeds[index]] = seed_costs[index]
            heap_push(keys, items, size, seed_costs[index], seeds[index])
            size += 1
    while size:
        cost, node = keys[0], items[0]
        heap_drop(keys, items, size)
        size -= 1
        while settled < len(needed) and costs[needed[settled]] <= cost:
            settled += 1
        if settled == len(needed) > 0:
            break
        if cost > best[node]:
            continue
        for edge in range(graph.first[node], graph.first[node + 1]):
            target, total = graph.target[edge], cost + graph.cost[edge]
            if graph.place[target] != graph.place[node] and not in_crossing[node]:
                if not passable[graph.place[target]]:
                    continue
                if total < costs[target]:
                    costs[target], last[target] = total, node
            if total < best[target] - 1e-9:
                best[target], parent[target] = total, node
                heap_push(keys, items, size, total, target)
                size += 1
    return last, parent
