"""The proven best order of a few single visits, by Held and Karp's method."""

import numpy as np
from numba import njit

from comp_ltl_ros.planning.sites import FAR
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

MOST_JOBS = 20

_MOST_STEPS = 6e9  # additions; they run many at a time
_MOST_CELLS = 2e7


def is_small(serves: Flags, closed: bool) -> bool:
    """Say whether `exact_order` is quick for these jobs and sites."""
    jobs, sites = serves.shape
    steps = 2**jobs * sites**2 // 2 * (int(serves.sum(axis=1).min()) // 2 + 1 if closed else 1)
    return steps <= _MOST_STEPS and 2**jobs * sites <= _MOST_CELLS


def exact_order(distances: Floats, serves: Flags, closed: bool) -> Indices:
    """Return the cheapest list of sites that serves each job. The last row of `distances` is the start's."""
    between, masks = distances[:-1, :-1], serves.T @ (1 << np.arange(len(serves)))
    if not closed:
        return np.array(_held_karp(between, masks, distances[-1, :-1], np.zeros(len(masks)))[1])
    anchors = np.flatnonzero(serves[np.argmin(serves.sum(axis=1))])
    alone = np.where(np.eye(len(masks)), 0, FAR)
    return np.array(min(_held_karp(between, masks, alone[n], between[:, n]) for n in anchors)[1])


def _held_karp(
    distances: Floats, masks: Indices, opening: Floats, closing: Floats
) -> tuple[float, list[int]]:
    """Return the cost and the sites of the best tour."""
    best = _fill_subsets(distances.astype(np.float32), masks, opening)
    done = len(best) - 1
    stops = [int(np.argmin(best[done] + closing))]
    cost = float(best[done, stops[0]] + closing[stops[0]])
    while done != masks[stops[-1]] or best[done, stops[-1]] < np.float32(opening[stops[-1]]):
        subsets = np.arange(done)
        before = subsets[subsets | masks[stops[-1]] == done]
        row, stop = np.unravel_index(
            np.argmin(best[before] + distances[:, stops[-1]]), (len(before), len(masks))
        )
        done = int(before[row])
        stops.append(int(stop))
    return cost, stops[::-1]


@njit(cache=True, nogil=True, fastmath=True)
def _fill_subsets(distances: np.ndarray, masks: Indices, opening: Floats) -> np.ndarray:
    """Return the least cost of having met each subset of the jobs and standing at each site."""
    everything = 0
    for mask in masks:
        everything |= mask
    best = np.full((everything + 1, len(masks)), FAR, np.float32)
    onward = np.empty(len(masks), np.float32)
    for site in range(len(masks)):
        best[masks[site], site] = opening[site]
    for done in range(everything):
        onward.fill(FAR)
        for site in range(len(masks)):
            cost = best[done, site]
            if cost < FAR / 2:
                for other in range(len(masks)):
                    onward[other] = min(onward[other], cost + distances[site, other])
        for other in range(len(masks)):
            if masks[other] & ~done:
                best[done | masks[other], other] = min(best[done | masks[other], other], onward[other])
    return best
