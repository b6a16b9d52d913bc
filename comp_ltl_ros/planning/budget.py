"""Time and battery in the search. A dearer way to a node is kept if it is sooner, or leaves more charge."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.shapes import Floats

RECHARGE = -1.0  # in the place of an edge's metres
UNLISTED, OUTDONE = -2, -3  # in the place of a step's rival
# Ways count as equal if they differ by this share of the deadline and of a full battery, for each node of the
# graph. So the labels at a node get coarser as a site gets larger.
_SAME_FOR_EACH_NODE, _SAME_AT_MOST = 1e-6, 0.02
_SAME_CHARGE = 0.005  # and this much more with a battery, since each way to recharge makes a label


class Budget(NamedTuple):
    """How much battery there is, in metres above its reserve."""

    charge: float = math.inf  # at the start
    full_charge: float = math.inf


class Labels(NamedTuple):
    """For each pair of a node and a state, a linked list of the steps that no other step there outdoes."""

    limited: bool  # if not, the arrays are empty
    uses: Floats  # by edge: seconds and metres
    full_charge: float
    same: float
    due: Floats  # by row: the earliest deadline that is still to be met
    latest: np.ndarray  # by row and node: the step at the head of the list, or -1
    rival: np.ndarray  # by step: the next one in its list
    standing: Floats  # by step: the seconds that have passed, and the charge that is left


def new_labels(budget: Budget | None, uses: Floats, nodes: int) -> Labels:
    full_charge = (budget or Budget()).full_charge
    latest, rival = np.zeros((0, nodes), np.int32), np.zeros(0, np.int32)
    same = min(_SAME_FOR_EACH_NODE * nodes + _SAME_CHARGE * (full_charge < math.inf), _SAME_AT_MOST)
    return Labels(
        budget is not None, uses, float(full_charge), same, np.zeros(0), latest, rival, np.zeros((0, 2))
    )


@njit(inline="always")
def after_edge(labels: Labels, step: int, row: int, edge: int) -> tuple[bool, float, float]:
    """Return whether a step may go on along an edge, and the seconds and the charge at its end."""
    seconds, metres = labels.standing[step, 0] + labels.uses[edge, 0], labels.uses[edge, 1]
    charge = labels.full_charge if metres == RECHARGE else labels.standing[step, 1] - metres
    return seconds <= labels.due[row] and charge >= 0, seconds, charge


@njit(cache=True, _nrt=False)
def enlist(labels: Labels, spent: Floats, row: int, node: int, step: int) -> bool:
    """Put a step in its list unless one there is as good, and strike out those that it outdoes."""
    standing, rival = labels.standing, labels.rival
    if labels.due[row] == math.inf:
        standing[step, 0] = 0.0
    cost, seconds, charge = spent[step], standing[step, 0], standing[step, 1]
    a_moment = labels.same * labels.due[row] if labels.due[row] < math.inf else 0.0
    a_little = labels.same * labels.full_charge if labels.full_charge < math.inf else 0.0
    before, other = -1, labels.latest[row, node]
    while other >= 0:
        following = rival[other]
        as_soon, as_full = (
            standing[other, 0] <= seconds + a_moment,
            standing[other, 1] >= charge - a_little,
        )
        if spent[other] <= cost + 1e-9 and as_soon and as_full:
            rival[step] = OUTDONE
            return False
        if cost > spent[other] or seconds > standing[other, 0] or charge < standing[other, 1]:
            before = other
        else:
            rival[other] = OUTDONE
            if before < 0:
                labels.latest[row, node] = following
            else:
                rival[before] = following
        other = following
    rival[step], labels.latest[row, node] = labels.latest[row, node], step
    return True
