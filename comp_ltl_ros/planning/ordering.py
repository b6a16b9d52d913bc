"""The generalised travelling salesman problem: visit one entry of each target, at least cost."""

import numpy as np
from numba import njit

from comp_ltl_ros.world.shapes import Flags, Floats, Indices

_FAR = 1e12
_EXACT_STEPS = 6e9  # additions that the exact method may take; they run many at a time
_EXACT_CELLS = 2e7
_ROUNDS = 400  # for each target


def best_order(distances: Floats, from_start: Floats | None, meets: Flags) -> tuple[list[int], bool]:
    """Return the targets in the order to visit them, and whether it is proven best.

    `meets[entry, target]` says which entries serve a target. With no `from_start` the tour is closed.
    """
    distances = np.minimum(distances, _FAR)
    entries, targets = meets.shape
    anchors = np.flatnonzero(meets[:, np.argmin(meets.sum(axis=0))])
    steps = 2**targets * entries**2 // 2 * (1 if from_start is not None else len(anchors) // 2 + 1)
    if steps > _EXACT_STEPS or 2**targets * entries > _EXACT_CELLS:
        return _good_order(distances, from_start, meets), False
    masks = meets @ (1 << np.arange(targets))
    if from_start is not None:
        _, stops = _held_karp(distances, masks, from_start, np.zeros(entries))
    else:
        alone = np.where(np.eye(entries), 0, _FAR)
        _, stops = min(
            _held_karp(distances, masks, alone[anchor], distances[:, anchor]) for anchor in anchors
        )
    return list(dict.fromkeys(np.nonzero(meets[stops])[1].tolist())), True


def _held_karp(
    distances: Floats, masks: Indices, opening: Floats, closing: Floats
) -> tuple[float, list[int]]:
    """Return the cost and the entries of the best tour."""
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
    """Return the least cost of having met each subset of the targets and standing at each entry."""
    everything = 0
    for mask in masks:
        everything |= mask
    best = np.full((everything + 1, len(masks)), _FAR, np.float32)
    onward = np.empty(len(masks), np.float32)
    for entry in range(len(masks)):
        best[masks[entry], entry] = opening[entry]
    for done in range(everything):
        onward.fill(_FAR)
        for entry in range(len(masks)):
            cost = best[done, entry]
            if cost < _FAR / 2:
                for other in range(len(masks)):
                    onward[other] = min(onward[other], cost + distances[entry, other])
        for other in range(len(masks)):
            if masks[other] & ~done:
                best[done | masks[other], other] = min(best[done | masks[other], other], onward[other])
    return best


def _good_order(distances: Floats, from_start: Floats | None, meets: Flags) -> list[int]:
    targets = meets.shape[1]
    if from_start is not None:  # the start becomes a target that is free to return to
        distances = np.pad(np.vstack([distances, from_start]), ((0, 0), (0, 1)))
        meets = np.pad(meets, (0, 1))
        meets[-1, -1] = True
    target, entry = np.nonzero(meets.T)
    first = np.searchsorted(target, np.arange(meets.shape[1] + 1))
    order = _ruin_and_rebuild(distances, first, np.ascontiguousarray(entry), min(_ROUNDS * targets, 20_000))
    return order.tolist() if from_start is None else np.roll(order, -int(np.argmax(order)))[1:].tolist()


@njit(cache=True, nogil=True)
def _ruin_and_rebuild(distances: Floats, first: Indices, entry: Indices, rounds: int) -> Indices:
    """Anneal a closed tour: take some targets out, and put each back where and how it costs least."""
    np.random.seed(0)  # numba's own generator, so plans repeat
    count = len(first) - 1
    order, stops = np.arange(count), entry[first[:-1]]
    cost, best, best_cost = np.inf, order.copy(), np.inf
    for done in range(rounds):
        removed = np.random.randint(1, max(min(count // 2, 12), 2) + 1) if done else count - 1
        turn = np.random.randint(count)
        new_order, new_stops = np.roll(order, turn), np.roll(stops, turn)
        if np.random.random() < 0.3:  # a reversal, which reinsertion rarely makes
            cut = np.random.randint(count - removed)
            new_order[cut:], new_stops[cut:] = new_order[cut:][::-1].copy(), new_stops[cut:][::-1].copy()
        scattered = np.random.random() < 0.5
        for size in range(count, count - removed, -1):
            _move(new_order, new_stops, np.random.randint(size) if scattered else size - 1, size - 1)
        for size in range(count - removed, count):
            _move(new_order, new_stops, np.random.randint(size, count), size)
            target = new_order[size]
            slot, new_stops[size] = _cheapest_insertion(
                distances, new_stops[:size], entry[first[target] : first[target + 1]]
            )
            _move(new_order, new_stops, size, slot)
        new_cost = 0.0
        for index in range(count):
            new_cost += distances[new_stops[index - 1], new_stops[index]]
        if new_cost < cost - 0.3 * new_cost / count * (1 - done / rounds) * np.log(np.random.random()):
            order, stops, cost = new_order, new_stops, new_cost
            if cost < best_cost:
                best, best_cost = order, cost
    return best


@njit(cache=True, _nrt=False)
def _cheapest_insertion(distances: Floats, stops: Indices, options: Indices) -> tuple[int, int]:
    least, best_slot, best_option = np.inf, 0, options[0]
    for slot in range(len(stops)):
        before, after = stops[slot - 1], stops[slot]
        for option in options:
            added = distances[before, option] + distances[option, after] - distances[before, after]
            if added < least:
                least, best_slot, best_option = added, slot, option
    return best_slot, best_option


@njit(cache=True, _nrt=False)
def _move(order: Indices, stops: Indices, source: int, target: int) -> None:
    """Move one visit to another position, shifting those between."""
    step = 1 if target > source else -1
    for index in range(source, target, step):
        order[index], order[index + step] = order[index + step], order[index]
        stops[index], stops[index + step] = stops[index + step], stops[index]
