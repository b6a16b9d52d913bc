"""A short list of sites that does some errands, by ruin and recreate with annealing.

A round takes a few visits out. Each job that is then undone gets the cheapest insertions that finish it.
"""

import numpy as np
from numba import njit

from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.errands import Errands
from comp_ltl_ros.planning.insertion import Scratch, leading_into, mend, new_scratch
from comp_ltl_ros.planning.jobs import FAILED
from comp_ltl_ros.planning.site_tables import Tables, site_tables
from comp_ltl_ros.planning.sites import FAR
from comp_ltl_ros.world.shapes import Floats, Indices

_ROUNDS = 250  # for each visit
_MOST_STEPS = 4e7  # of all the rounds' insertions; counting these, and not seconds, makes plans repeat
_SLICES = 20  # between which the search looks at the clock
_HOTTEST, _COLDEST = 5.0, 0.2  # in typical distances between neighbouring sites
_MOST_RUINED = 12  # visits in one round
_LONGEST_STRING = 6
_REARRANGING = 0.15  # the share of the rounds that also reverse or move a stretch of the list
_LOSING_SUPPLIES = 0.05  # and of those that take out supplies too
_FARTHEST_FIRST = 0.6  # and of those that finish the jobs in that order


def good_order(
    errands: Errands, visits: Indices, distances: Floats, closed: bool, checkpoint: Checkpoint
) -> Indices | None:
    """Return sites whose visits do the errands in this order, if any are found.

    `visits` has the one made at each site. The last row and column of `distances` are a tour's start and end.
    """
    tables = site_tables(errands, visits, distances, closed)
    room = 4 * len(tables.done) + len(errands.shared.table) * len(errands.jobs)  # for visits
    scratch = new_scratch(tables, room)
    between = np.ma.masked_greater_equal(distances[:-1, :-1], FAR)
    spacing = float(between.std(axis=0).filled(0).mean()) / len(set(visits.tolist())) ** 0.5 + 1e-6
    # The present list and the best one, their lengths and their costs.
    tours, sizes, costs = np.zeros((2, room), np.int64), np.zeros(2, np.int64), np.full(2, np.inf)
    for number, heat in enumerate(np.geomspace(_HOTTEST, _COLDEST, _SLICES) * spacing):
        checkpoint()
        rounds = _ROUNDS * max(int(sizes[1]), 4) // _SLICES
        _anneal(tables, scratch, tours, sizes, costs, heat, spacing, rounds, _MOST_STEPS / _SLICES, number)
        if costs[1] >= FAR and number >= _SLICES // 5:
            return None
    return tours[1, : sizes[1]]


@njit(cache=True, nogil=True)
def _anneal(
    tables: Tables,
    scratch: Scratch,
    tours: Indices,
    sizes: Indices,
    costs: Floats,
    heat: float,
    spacing: float,
    rounds: int,
    steps: float,
    seed: int,
) -> None:
    np.random.seed(seed)  # numba's own generator, so plans repeat
    tour, undone = np.zeros(tours.shape[1], np.int64), np.zeros(len(scratch.states), np.int64)
    position, ruined = np.zeros(len(tables.owner), np.int64), np.zeros(len(undone), np.int64)
    last_step = scratch.steps[0] + steps
    for _ in range(rounds):
        size = sizes[0]
        for index in range(size):
            tour[index] = tours[0, index]
        if size:
            if np.random.random() < _REARRANGING:
                _rearrange(tables, tour, size, scratch.at_gap.reshape(-1))
            size = _ruin(tables, tour, size, position, ruined)
        size, failures = _recreate(tables, scratch, tour, size, undone, 8 * spacing * np.random.random())
        cost = FAR * failures
        for index in range(size):
            before = tour[index - 1] if index else tour[size - 1] if tables.closed else len(position)
            cost += tables.distances[before, tour[index]]
        for kept in range(2):
            if cost < costs[kept] - (0.0 if kept else heat * np.log(np.random.random())):
                sizes[kept], costs[kept] = size, cost
                for index in range(size):
                    tours[kept, index] = tour[index]
        if scratch.steps[0] > last_step:
            break


@njit(cache=True, _nrt=False)
def _rearrange(tables: Tables, tour: Indices, size: int, gaps: Indices) -> None:
    """Reverse a stretch, or move it to the end. It lies between gaps at which `shared` is as it began."""
    count = state = 0
    for index in range(size):
        gaps[count] = index
        count += state == 0
        state = tables.shared[state, tour[index]]
    first = np.random.randint(0, count)
    gaps[count] = size
    low, high = gaps[first], gaps[np.random.randint(first, count) + 1]
    _reverse(tour, low, high)
    if len(tables.shared) > 1:
        _reverse(tour, high, size)
        _reverse(tour, low, size)


@njit(cache=True, _nrt=False)
def _reverse(tour: Indices, low: int, high: int) -> None:
    for step in range((high - low) // 2):
        tour[low + step], tour[high - 1 - step] = tour[high - 1 - step], tour[low + step]


@njit(cache=True, _nrt=False)
def _ruin(tables: Tables, tour: Indices, size: int, position: Indices, ruined: Indices) -> int:
    """Take out strings of visits round a random one, with the rest of their jobs. Return the new size."""
    position.fill(-1)
    ruined.fill(0)
    for index in range(size):
        if position[tour[index]] < 0 or np.random.random() < 0.2:
            position[tour[index]] = index
    left = np.random.randint(1, min(size, _MOST_RUINED) + 1)
    longest = np.random.randint(1, _LONGEST_STRING + 1)
    centre, supplies_too = np.random.randint(0, len(position)), np.random.random() < _LOSING_SUPPLIES
    for rank in range(len(position)):
        middle = position[tables.neighbours[centre, rank]]
        if middle < 0 or tour[middle] < 0 or (tables.spare[tour[middle]] and not supplies_too):
            continue
        low, high = middle, middle + 1
        for _ in range(np.random.randint(0, min(left, longest))):  # a string ends where a trip does
            ahead = np.random.random() < 0.5
            for index in (high, low - 1) if ahead else (low - 1, high):
                if 0 <= index < size and tour[index] >= 0 and (supplies_too or not tables.spare[tour[index]]):
                    low, high = min(low, index), max(high, index + 1)
                    break
        for index in range(low, high):
            ruined[tables.owner[tour[index]]] = 1  # with no owner this is the last job, which owns nothing
            tour[index] = -1
        left -= high - low
        if left <= 0:
            break
    kept = 0
    for index in range(size):
        site = tour[index]
        if site >= 0 and (tables.owner[site] < 0 or not ruined[tables.owner[site]]):
            tour[kept] = site
            kept += 1
    return kept


@njit(cache=True, _nrt=False)
def _recreate(
    tables: Tables, scratch: Scratch, tour: Indices, size: int, undone: Indices, penalty: float
) -> tuple[int, int]:
    """Finish the jobs in a random order, then those that this undoes. Return the size and the failures."""
    last = len(undone) - 1
    count, mended = 0, True
    for _ in range(len(undone) + 4):
        size, shared = _tidy(tables, scratch, tour, size)
        count = 0
        for job in range(last):
            if not tables.done[tables.first_row[job] + scratch.states[job]]:
                other = np.random.randint(0, count + 1)
                undone[count] = undone[other]
                undone[other] = job
                count += 1
        if np.random.random() < _FARTHEST_FIRST:
            for index in range(1, count):
                while index and tables.remoteness[undone[index]] > tables.remoteness[undone[index - 1]]:
                    undone[index], undone[index - 1] = undone[index - 1], undone[index]
                    index -= 1
        if not tables.shared_done[shared]:
            undone[count] = undone[0]
            undone[0] = last
            count += 1
        if not count or not mended:
            break
        mended = False
        for index in range(count):
            before, size = size, mend(tables, scratch, tour, size, undone[index], penalty)
            mended |= size > before
    return size, count


@njit(cache=True, _nrt=False)
def _tidy(tables: Tables, scratch: Scratch, tour: Indices, size: int) -> tuple[int, int]:
    """Drop the visits that cannot be made or serve nothing. Return the size and the state of `shared`."""
    shared, states, good, watchers = tables.shared, scratch.states, scratch.sets, tables.watchers
    good[size, 0] = 0
    for state in range(len(shared)):
        good[size, 0] |= np.int64(tables.shared_done[state]) << state
    for index in range(size - 1, -1, -1):
        good[index, 0] = leading_into(shared, 0, len(shared), tour[index], good[index + 1, 0])
        good[index, 0] |= good[index + 1, 0] if tables.spare[tour[index]] else 0
    states.fill(0)
    kept = state = 0
    for index in range(size):
        site, onward = tour[index], good[index + 1, 0]
        after = shared[state, site]
        if after == FAILED:
            continue
        needed = (
            after != state
            and not onward >> state & 1
            and (tables.owner[site] < 0 or onward >> after & 1 == 1)
        )
        possible = True
        for slot in range(watchers.first[site], watchers.first[site + 1]):
            row = tables.first_row[watchers.items[slot]] + states[watchers.items[slot]]
            possible &= tables.moves[row, site] != FAILED
            needed |= tables.helps[row, site]
        if possible and needed:
            for slot in range(watchers.first[site], watchers.first[site + 1]):
                job = watchers.items[slot]
                states[job] = tables.moves[tables.first_row[job] + states[job], site]
            tour[kept], state = site, after
            kept += 1
        scratch.steps[0] += 1 + watchers.first[site + 1] - watchers.first[site]
    return kept, state
