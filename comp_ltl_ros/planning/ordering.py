"""A short list of sites that does some errands, by ruin and recreate with annealing.

A round takes a few visits out. Each job that is then undone gets the cheapest insertions that finish it,
which are a shortest path through pairs of a gap in the list and a state of its table.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.errands import Errands
from comp_ltl_ros.planning.jobs import FAILED, MOST_STATES
from comp_ltl_ros.planning.sites import FAR
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

_ROUNDS = 250  # for each visit
_MOST_STEPS = 4e7  # of all the rounds' insertions; counting these, and not seconds, makes plans repeat
_SLICES = 20  # between which the search looks at the clock
_HOTTEST, _COLDEST = 5.0, 0.2  # in typical distances between neighbouring sites
_MOST_RUINED = 12  # visits in one round
_LONGEST_STRING = 6
_REARRANGING = 0.15  # the share of the rounds that also reverse or move a stretch of the list
_LOSING_SUPPLIES = 0.05  # and of those that take out supplies too
_FARTHEST_FIRST = 0.6  # and of those that finish the jobs in that order
_NEAREST_SUPPLIES = 6  # sites of each action that a job may use for its counters
_MOST_LABELS, _MOST_TRACED = 1024, 1 << 16


class _Lists(NamedTuple):
    first: Indices  # where each list starts; one more for the end
    items: Indices


class _Tables(NamedTuple):
    """The errands by site. The jobs' tables are stacked. The last job asks only for `shared` to be done."""

    distances: Floats
    distances_to: Floats  # their transpose, which is quicker to read that way
    closed: bool
    first_row: Indices  # of each job; one more for the end
    moves: np.ndarray  # by row and site
    helps: Flags
    done: Flags  # by row
    leads_to: Indices  # by row: the set of states that more visits can reach
    shared: np.ndarray  # by state and site
    shared_done: Flags
    watches: Flags  # by job and site
    watchers: _Lists  # for each site, the jobs that it moves
    options: _Lists  # for each job, the sites that it may insert
    at_risk: _Lists  # for each job, the others that those can harm
    owner: Indices  # for each site, the one job that wants it, or -1
    spare: Flags  # for each site, whether it is a supply that no job wants
    remoteness: Floats  # for each job, the cost between its farthest options
    neighbours: Indices  # for each site, all sites by distance


class _Scratch(NamedTuple):
    states: Indices  # by job
    at_gap: Indices  # for each gap in the list, the state of one job and that of `shared`
    least: Floats  # by gap: bounds on a chain that begins there, and on a job's own visit from there on
    slack: Floats  # by how much the cheapest insertions mostly stay within that
    sets: Indices  # two sets of states for each gap
    penalties: Floats  # by gap and option
    labels: Indices  # each is a state of the job, one of `shared`, and its last insertion
    costs: Floats  # by label
    slots: Indices  # by pair of states: when it was last given a label, and which
    traced: Indices  # each insertion is a gap, a site and the insertion before
    steps: Indices  # the count so far


def good_order(
    errands: Errands, visits: Indices, distances: Floats, closed: bool, checkpoint: Checkpoint
) -> Indices | None:
    """Return sites whose visits do the errands in this order, if any are found.

    `visits` has the one made at each site. The last row and column of `distances` are a tour's start and end.
    """
    tables = _tables(errands, visits, distances, closed)
    room = 4 * len(tables.done) + len(errands.shared.table) * len(errands.jobs)
    scratch = _Scratch(
        np.zeros(len(errands.jobs) + 1, np.int64),
        np.zeros((room + 1, 2), np.int64),
        np.zeros((room + 1, 2)),
        np.ones(1),
        np.zeros((room + 1, 2), np.int64),
        np.zeros((room + 1, np.diff(tables.options.first).max())),
        np.zeros((_MOST_LABELS, 3), np.int64),
        np.zeros(_MOST_LABELS),
        np.zeros((MOST_STATES**2, 2), np.int64),
        np.zeros((_MOST_TRACED, 3), np.int64),
        np.zeros(1, np.int64),
    )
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


def _tables(errands: Errands, visits: Indices, distances: Floats, closed: bool) -> _Tables:
    jobs, shared = errands.jobs, errands.shared.moves[:, visits]
    moves = [job.moves[:, visits] for job in jobs] + [np.zeros((1, len(visits)), np.int64)]
    helps = [job.table.helps[:, job.columns[visits]] for job in jobs] + [np.zeros((1, len(visits)), bool)]
    watches = np.array([(own != np.arange(len(own))[:, None]).any(axis=0) for own in moves])
    harms = np.array([job.harmed_by[visits] for job in jobs], np.float32).reshape(-1, len(visits))
    wanted, both_ways = errands.wanted[:, visits], distances[:-1, :-1] + distances[:-1, :-1].T

    supplies, effects = errands.supplies[:, visits], errands.shared.columns[visits]
    options = np.vstack([wanted, supplies[-1]])
    for number in np.flatnonzero(supplies[:-1].any(axis=1) & wanted.any(axis=1)):
        nearest = np.argsort(both_ways[wanted[number]].min(axis=0))
        for effect in np.unique(effects[supplies[number]]):
            fitting = supplies[number] & (effects == effect)
            options[number, nearest[fitting[nearest]][:_NEAREST_SUPPLIES]] = True
    at_risk = (options @ harms.T > 0) & ~np.eye(len(options), len(jobs), dtype=bool)
    alone = (wanted.sum(axis=0) == 1) & ~supplies[:-1].any(axis=0)
    return _Tables(
        distances,
        np.ascontiguousarray(distances.T),
        closed,
        np.cumsum([0, *map(len, moves)]),
        np.vstack(moves).astype(np.int8),
        np.ascontiguousarray(np.vstack(helps)),
        np.concatenate([*(job.table.done for job in jobs), [True]]),
        np.concatenate([_leads_to(own) for own in moves]),
        np.ascontiguousarray(shared, np.int8),
        errands.shared.table.done,
        watches,
        _lists(watches.T),
        _lists(options),
        _lists(at_risk),
        np.where(alone, options.argmax(axis=0), -1),
        wanted.sum(axis=0) == 0,
        np.array([both_ways[np.ix_(own, own)].max(initial=0) for own in options]),
        np.argsort(both_ways - np.diag(np.diag(both_ways)), axis=1),
    )


def _lists(flags: Flags) -> _Lists:
    return _Lists(np.cumsum([0, *flags.sum(axis=1)]), np.ascontiguousarray(np.nonzero(flags)[1]))


def _leads_to(moves: Indices) -> Indices:
    reach = np.eye(len(moves), len(moves) + 1, dtype=bool)
    reach[np.arange(len(moves))[:, None], moves] = True
    return np.asarray(np.linalg.matrix_power(reach[:, :-1], len(moves)) @ (1 << np.arange(len(moves))))


@njit(cache=True, nogil=True)
def _anneal(
    tables: _Tables,
    scratch: _Scratch,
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
def _rearrange(tables: _Tables, tour: Indices, size: int, gaps: Indices) -> None:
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
def _ruin(tables: _Tables, tour: Indices, size: int, position: Indices, ruined: Indices) -> int:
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
    tables: _Tables, scratch: _Scratch, tour: Indices, size: int, undone: Indices, penalty: float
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
            before, size = size, _mend(tables, scratch, tour, size, undone[index], penalty)
            mended |= size > before
    return size, count


@njit(cache=True, _nrt=False)
def _tidy(tables: _Tables, scratch: _Scratch, tour: Indices, size: int) -> tuple[int, int]:
    """Drop the visits that cannot be made or serve nothing. Return the size and the state of `shared`."""
    shared, states, good, watchers = tables.shared, scratch.states, scratch.sets, tables.watchers
    good[size, 0] = 0
    for state in range(len(shared)):
        good[size, 0] |= np.int64(tables.shared_done[state]) << state
    for index in range(size - 1, -1, -1):
        good[index, 0] = _leading_into(shared, 0, len(shared), tour[index], good[index + 1, 0])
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


@njit(cache=True, _nrt=False)
def _leading_into(moves: np.ndarray, first: int, count: int, site: int, states: int) -> int:
    """Return the set of a table's states from which a site leads into a set."""
    before = 0
    for state in range(count):
        after = moves[first + state, site]
        if after != FAILED:
            before |= (states >> after & 1) << state
    return before


@njit(cache=True, _nrt=False)
def _weigh_harm(
    tables: _Tables, scratch: _Scratch, tour: Indices, size: int, job: int, penalty: float
) -> None:
    """Give each of a job's options in each gap a penalty for the jobs that it undoes, or FAR if for good."""
    moves, sets, options = tables.moves, scratch.sets, tables.options
    offset, count = options.first[job], options.first[job + 1] - options.first[job]
    for gap in range(size + 1):
        for option in range(count):
            scratch.penalties[gap, option] = 0.0
    for slot in range(tables.at_risk.first[job], tables.at_risk.first[job + 1]):
        other = tables.at_risk.items[slot]
        first, states = tables.first_row[other], tables.first_row[other + 1] - tables.first_row[other]
        good = mendable = 0  # the states from which the rest finishes it: as it is, and with more visits
        for state in range(states):
            good |= int(tables.done[first + state]) << state
        for gap in range(size, -1, -1):
            if gap == size or tables.watches[other, tour[gap]]:
                reaching = good
                if gap < size:
                    good = _leading_into(moves, first, states, tour[gap], good)
                    reaching = _leading_into(moves, first, states, tour[gap], mendable)
                mendable = 0
                for state in range(states):
                    mendable |= int(tables.leads_to[first + state] & reaching != 0) << state
            sets[gap, 0], sets[gap, 1] = good, mendable
        state = 0
        for gap in range(size + 1):
            for option in range(count):
                after = moves[first + state, options.items[offset + option]]
                if after == state:
                    continue
                if after == FAILED or sets[gap, 1] >> state & 1 > sets[gap, 1] >> after & 1:
                    scratch.penalties[gap, option] = FAR
                elif sets[gap, 0] >> state & 1 > sets[gap, 0] >> after & 1:
                    scratch.penalties[gap, option] += penalty
            state = moves[first + state, tour[gap]] if gap < size else FAILED
            if state == FAILED:
                break
        scratch.steps[0] += size * (1 + count) // 4


@njit(cache=True, _nrt=False)
def _mend(tables: _Tables, scratch: _Scratch, tour: Indices, size: int, job: int, penalty: float) -> int:
    """Insert the cheapest visits that finish a job and `shared`, if any do. Return the new size.

    Under a tight bound most gaps can be skipped, so the search first tries one that has mostly been enough.
    """
    at_gap, first = scratch.at_gap, tables.first_row[job]
    own = common = watched = 0
    for gap in range(size):
        at_gap[gap, 0], at_gap[gap, 1] = own, common
        common = tables.shared[common, tour[gap]]
        if tables.watches[job, tour[gap]]:
            own, watched = tables.moves[first + own, tour[gap]], gap + 1
            if own == FAILED:
                return size
    at_gap[size, 0], at_gap[size, 1] = own, common
    if tables.done[first + own] and tables.shared_done[common]:
        return size
    _price(tables, scratch, tour, size, job)
    if tables.at_risk.first[job] < tables.at_risk.first[job + 1]:
        _weigh_harm(tables, scratch, tour, size, job, penalty)
    for attempt in range(3):
        bound = scratch.least[0, 1] + scratch.slack[0] * (1 + 2 * attempt) if attempt < 2 else FAR / 2
        last = _cheapest(tables, scratch, tour, size, job, watched, min(bound, FAR / 2))
        if not attempt:
            scratch.slack[0] = min(scratch.slack[0] * (0.99 if last >= 0 else 1.03) + 1e-6, FAR)
        if last >= 0:
            return _insert(tour, size, scratch.traced, last)
    return size


@njit(inline="always")
def _ends(tables: _Tables, tour: Indices, size: int, gap: int) -> tuple[int, int]:
    """Return the sites before and after a gap."""
    wraps, end = tables.closed and size > 0, len(tables.owner)
    before = tour[gap - 1] if gap else tour[size - 1] if wraps else end
    return before, tour[gap] if gap < size else tour[0] if wraps else end


@njit(inline="always")
def _may_supply(tables: _Tables, job: int, site: int, common: int, after: int) -> bool:
    """Say whether a job may insert a site for the sake of `shared`. Equal visits in a row grow at their end."""
    return bool(tables.owner[site] != job and site != after and tables.shared[common, site] != common)


@njit(cache=True, _nrt=False)
def _price(tables: _Tables, scratch: _Scratch, tour: Indices, size: int, job: int) -> None:
    """Fill in `least` with bounds on what finishing a job costs."""
    distances, least, options = tables.distances, scratch.least, tables.options
    undone = not tables.done[tables.first_row[job] + scratch.at_gap[size, 0]]
    onward = FAR if undone else 0.0
    for gap in range(size, -1, -1):
        before, after = _ends(tables, tour, size, gap)
        row, common = tables.first_row[job] + scratch.at_gap[gap, 0], scratch.at_gap[gap, 1]
        own = opening = supply = FAR  # through a visit of its own, one that can come first, and a supply
        for option in range(options.first[job], options.first[job + 1]):
            site = options.items[option]
            through = tables.distances_to[site, before] + distances[site, after]
            if tables.watches[job, site]:
                own = min(own, through)
            if tables.shared[common, site] != FAILED:
                if tables.helps[row, site]:
                    opening = min(opening, through)
                elif _may_supply(tables, job, site, common, after):
                    supply = min(supply, through)
        direct = distances[before, after]
        least[gap, 0] = min(opening, max(supply, own), supply + onward) - direct
        least[gap, 1] = onward = min(onward, max(own - direct, 0.0))
    scratch.steps[0] += size * (2 + options.first[job + 1] - options.first[job]) // 4


@njit(cache=True, _nrt=False)
def _cheapest(
    tables: _Tables, scratch: _Scratch, tour: Indices, size: int, job: int, watched: int, bound: float
) -> int:
    """Return the last of the cheapest insertions under a bound, or -1. The job's visits end at `watched`.

    Each label is the cheapest way found to a pair of states at this gap. Those made in this gap are kept
    apart from those that came past the visit before, since a further insertion costs them something else.
    """
    distances, moves, shared, options = tables.distances, tables.moves, tables.shared, tables.options
    labels, costs, slots, traced = scratch.labels, scratch.costs, scratch.slots, scratch.traced
    first, offset, at_gap, least = tables.first_row[job], options.first[job], scratch.at_gap, scratch.least
    risky = tables.at_risk.first[job] < tables.at_risk.first[job + 1]
    balanced = tables.shared_done[at_gap[size, 1]]
    count, insertions, best, steps = 1, 0, -1, scratch.steps[0]
    for gap in range(size + 1):
        if count == 1 and least[gap, 0] >= bound:
            continue
        labels[0, 0], labels[0, 1], labels[0, 2], costs[0] = at_gap[gap, 0], at_gap[gap, 1], -1, 0.0
        before, after = _ends(tables, tour, size, gap)
        steps += 1
        carried, label, stamp = count, -int(least[gap, 0] < bound), steps
        while label + 1 < count:
            label += 1
            own, common, trace, cost = labels[label, 0], labels[label, 1], labels[label, 2], costs[label]
            if cost >= bound:
                continue
            rest_fits = tables.shared_done[common] if gap == size else balanced and common == at_gap[gap, 1]
            if gap >= watched and rest_fits and tables.done[first + own]:
                bound, best = cost, trace
                continue
            here = before if label < carried else traced[trace, 1]
            for option in range(offset, options.first[job + 1]):
                site = options.items[option]
                if not tables.helps[first + own, site] and not _may_supply(tables, job, site, common, after):
                    continue
                steps += 1
                total = cost + max(
                    distances[here, site] + distances[site, after] - distances[here, after], 1e-6
                )
                if risky:
                    total += scratch.penalties[gap, option - offset]
                if total >= bound or shared[common, site] == FAILED or moves[first + own, site] == FAILED:
                    continue
                slot = moves[first + own, site] * len(shared) + shared[common, site]
                new = slots[slot, 1] if slots[slot, 0] == stamp else -1
                if (new >= 0 and costs[new] <= total) or count == len(costs) or insertions == len(traced):
                    continue
                if new <= label:
                    new, count = count, count + 1
                slots[slot, 0], slots[slot, 1] = stamp, new
                traced[insertions, 0], traced[insertions, 1], traced[insertions, 2] = gap, site, trace
                labels[new, 0], labels[new, 1] = moves[first + own, site], shared[common, site]
                labels[new, 2], costs[new] = insertions, total
                insertions += 1
        if gap == size:
            break
        steps += 1 + count
        count, made = 1, count  # the first label is the list as it is
        for label in range(1, made):
            own, common = moves[first + labels[label, 0], after], shared[labels[label, 1], after]
            if own == FAILED or common == FAILED:
                continue
            unfinished = own == at_gap[gap + 1, 0] or (gap >= watched and not tables.done[first + own])
            if costs[label] + unfinished * least[gap + 1, 1] >= bound:
                continue
            slot = own * len(shared) + common
            if slots[slot, 0] != steps:
                slots[slot, 0], slots[slot, 1], count = steps, count, count + 1
            elif (
                costs[slots[slot, 1]] < costs[label] - 1e-9
            ):  # of equals the later, so nothing is fetched early
                continue
            new = slots[slot, 1]
            labels[new, 0], labels[new, 1], labels[new, 2], costs[new] = (
                own,
                common,
                labels[label, 2],
                costs[label],
            )
    scratch.steps[0] = steps + 1
    return best


@njit(cache=True, _nrt=False)
def _insert(tour: Indices, size: int, traced: Indices, last: int) -> int:
    """Make a chain of insertions, if there is room. Return the new size."""
    shift, trace = 0, last
    while trace >= 0:
        shift, trace = shift + 1, traced[trace, 2]
    if size + shift > len(tour):
        return size
    new_size = size + shift
    while last >= 0:
        for index in range(size - 1, traced[last, 0] - 1, -1):
            tour[index + shift] = tour[index]
        size, shift = traced[last, 0], shift - 1
        tour[size + shift], last = traced[last, 1], traced[last, 2]
    return new_size
