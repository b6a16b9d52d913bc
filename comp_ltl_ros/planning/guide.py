"""The estimate that steers the search: the cost to finish if every drive were as short as its lower bound."""

from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.planning.landmarks import Landmarks, least_distance
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

NEVER = 1e9  # finite, so that a search with no goal still goes by cost
_MOST_STOPS = 256


class Tables(NamedTuple):
    """The automaton states that a search has met. Each has a row."""

    row_of: Indices
    first: Indices  # by row and kind of letter: where its slice of `targets` starts
    targets: Indices
    goal: Flags  # by row and kind of letter
    best: Floats  # by row and node


class Guide(NamedTuple):
    """A row's stops are the entries at which its state changes. A row without any is estimated at 0."""

    distances: np.ndarray  # to the landmarks
    first: Indices  # where each row's stops start; one more for the end
    stops: Indices
    onward: Floats  # for each stop, the cost of entering and finishing from there


NO_GUIDE = Guide(np.zeros((0, 0), np.float32), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def find_stops(tables: Tables, rows: int, kind: Indices, entries: Indices, landmarks: Landmarks) -> Guide:
    """Return the guide for an automaton whose states all have a row. `settle` fills in its costs."""
    first, stops = _stops(tables, rows, kind, entries)
    return Guide(landmarks.distances, first, stops, np.empty(len(stops)))


@njit(cache=True, fastmath=True, _nrt=False)
def estimate(guide: Guide, row: int, node: int) -> float:
    """Return a lower bound on the cost from a node that is no goal, in the state of a row."""
    if row < 0 or row + 1 >= len(guide.first) or guide.first[row] == guide.first[row + 1]:
        return 0.0
    least = NEVER
    for stop in range(guide.first[row], guide.first[row + 1]):
        if guide.onward[stop] < least:
            least = min(least, guide.onward[stop] + least_distance(guide.distances, node, guide.stops[stop]))
    return least


@njit(cache=True, nogil=True)
def settle(guide: Guide, tables: Tables, kind: Indices, toll: Floats, ends: Flags) -> None:
    """Work out the stops' costs to a goal at one of `ends`, by Bellman and Ford's method."""
    guide.onward.fill(NEVER)
    changed = True
    while changed:
        changed = False
        for row in range(len(guide.first) - 2, -1, -1):
            for stop in range(guide.first[row], guide.first[row + 1]):
                node = guide.stops[stop]
                for slot in range(tables.first[row, kind[node]], tables.first[row, kind[node] + 1]):
                    after = tables.row_of[tables.targets[slot]]
                    if tables.goal[after, kind[node]]:
                        cost = 0.0 if ends[node] else NEVER
                    else:
                        cost = NEVER if after == row else estimate(guide, after, node)
                    if toll[node] + cost < guide.onward[stop] - 1e-6:
                        guide.onward[stop], changed = toll[node] + cost, True


@njit(cache=True)
def _stops(tables: Tables, rows: int, kind: Indices, entries: Indices) -> tuple[Indices, Indices]:
    first = np.zeros(rows + 1, np.int64)
    stops = np.empty(rows * _MOST_STOPS + len(entries), np.int64)
    for row in range(rows):
        end = first[row]
        for node in entries:
            for slot in range(tables.first[row, kind[node]], tables.first[row, kind[node] + 1]):
                after = tables.row_of[tables.targets[slot]]
                if after != row or tables.goal[after, kind[node]]:
                    stops[end] = node
                    end += 1
                    break
        first[row + 1] = end if end - first[row] <= _MOST_STOPS else first[row]
    return first, stops[: first[rows]]
