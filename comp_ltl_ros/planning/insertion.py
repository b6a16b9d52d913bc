"""The cheapest insertions into a list of sites that finish one job.

They are a shortest path through triples of a gap in the list, a state of the job and one of `shared`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.planning.jobs import FAILED, MOST_STATES
from comp_ltl_ros.planning.site_tables import Tables
from comp_ltl_ros.planning.sites import FAR
from comp_ltl_ros.world.shapes import Floats, Indices

_MOST_LABELS, _MOST_TRACED = 1024, 1 << 16


class Scratch(NamedTuple):
    """Working memory, so that the compiled code allocates none."""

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


def new_scratch(tables: Tables, room: int) -> Scratch:
    """Return the working memory for lists of up to `room` visits."""
    return Scratch(
        states=np.zeros(len(tables.watches), np.int64),
        at_gap=np.zeros((room + 1, 2), np.int64),
        least=np.zeros((room + 1, 2)),
        slack=np.ones(1),
        sets=np.zeros((room + 1, 2), np.int64),
        penalties=np.zeros((room + 1, np.diff(tables.options.first).max())),
        labels=np.zeros((_MOST_LABELS, 3), np.int64),
        costs=np.zeros(_MOST_LABELS),
        slots=np.zeros((MOST_STATES**2, 2), np.int64),
        traced=np.zeros((_MOST_TRACED, 3), np.int64),
        steps=np.zeros(1, np.int64),
    )


@njit(cache=True, _nrt=False)
def leading_into(moves: np.ndarray, first: int, count: int, site: int, states: int) -> int:
    """Return the set of a table's states from which a site leads into a set."""
    before = 0
    for state in range(count):
        after = moves[first + state, site]
        if after != FAILED:
            before |= (states >> after & 1) << state
    return before


@njit(cache=True, _nrt=False)
def _weigh_harm(tables: Tables, scratch: Scratch, tour: Indices, size: int, job: int, penalty: float) -> None:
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
                    good = leading_into(moves, first, states, tour[gap], good)
                    reaching = leading_into(moves, first, states, tour[gap], mendable)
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
def mend(tables: Tables, scratch: Scratch, tour: Indices, size: int, job: int, penalty: float) -> int:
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
def _ends(tables: Tables, tour: Indices, size: int, gap: int) -> tuple[int, int]:
    """Return the sites before and after a gap."""
    wraps, end = tables.closed and size > 0, len(tables.owner)
    before = tour[gap - 1] if gap else tour[size - 1] if wraps else end
    return before, tour[gap] if gap < size else tour[0] if wraps else end


@njit(inline="always")
def _may_supply(tables: Tables, job: int, site: int, common: int, after: int) -> bool:
    """Say whether a job may insert a site for the sake of `shared`. A row of equals grows at its end."""
    return bool(tables.owner[site] != job and site != after and tables.shared[common, site] != common)


@njit(cache=True, _nrt=False)
def _price(tables: Tables, scratch: Scratch, tour: Indices, size: int, job: int) -> None:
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
    tables: Tables, scratch: Scratch, tour: Indices, size: int, job: int, watched: int, bound: float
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
