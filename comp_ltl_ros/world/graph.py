"""Weighted graphs whose nodes belong to places, and compiled shortest paths on them."""

from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.shapes import Flags, Floats, Indices


class Graph(NamedTuple):
    """Directed edges sorted by their source. An edge between two places writes a letter."""

    first: Indices  # where each node's edges start; one more for the end
    target: Indices
    cost: Floats
    place: Indices  # of each node
    entries: Indices  # the nodes that an edge from another place leads to

    @property
    def source(self) -> Indices:
        return np.repeat(np.arange(len(self.place)), np.diff(self.first))


def build_graph(source: Indices, target: Indices, cost: Floats, place: Indices) -> Graph:
    """Return the graph with these edges, given in any order."""
    order = np.argsort(source, kind="stable")
    first = np.searchsorted(source[order], np.arange(len(place) + 1))
    return Graph(first, target[order], cost[order], place, np.unique(target[place[source] != place[target]]))


@njit(inline="always")
def heap_push(keys: Floats, items: Indices, size: int, key: float, item: int) -> None:
    """Add to a binary heap that holds `size` items. It lives in arrays so that a search can pause."""
    while size > 0 and keys[(size - 1) >> 1] > key:
        keys[size], items[size] = keys[(size - 1) >> 1], items[(size - 1) >> 1]
        size = (size - 1) >> 1
    keys[size], items[size] = key, item


@njit(inline="always")
def heap_drop(keys: Floats, items: Indices, size: int) -> None:
    """Remove the least of the heap's `size` items."""
    size -= 1
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += keys[child + 1] < keys[child]
        if keys[child] >= keys[size]:
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = keys[size], items[size]


@njit(cache=True, nogil=True)
def spread(graph: Graph, seeds: Indices, costs: Floats, passable: Flags) -> tuple[Floats, Indices]:
    """Return each node's least cost from the seeds, and the node before it (-1 at a seed).

    A place that is not passable is entered but not driven through.
    """
    best = np.full(len(graph.place), np.inf)
    parent = np.full(len(graph.place), -1)
    keys = np.empty(len(graph.target) + len(seeds))
    items = np.empty(len(keys), np.int64)
    size = 0
    for index in range(len(seeds)):
        if costs[index] < best[seeds[index]]:
            best[seeds[index]] = costs[index]
            heap_push(keys, items, size, costs[index], seeds[index])
            size += 1
    while size:
        cost, node = keys[0], items[0]
        heap_drop(keys, items, size)
        size -= 1
        if cost > best[node] or not passable[graph.place[node]]:
            continue
        for edge in range(graph.first[node], graph.first[node + 1]):
            target, total = graph.target[edge], cost + graph.cost[edge]
            if total < best[target] - 1e-9:
                best[target], parent[target] = total, node
                heap_push(keys, items, size, total, target)
                size += 1
    return best, parent


def trace_back(parent: Indices, last: int) -> list[int]:
    """Return the path that ends at `last`, from its seed on."""
    path = [last]
    while (before := int(parent[path[-1]])) >= 0:
        path.append(before)
    return path[::-1]
