"""The shortest way out of a breach of a rule, searched on a grid."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from judge.arena import Arena
from judge.ltl import Word, can_still_hold

PIXEL = 0.05
ROOM = 0.15  # metres that a way out keeps from solids and forbidden letters, so that any planner can take it
MOST_PIXELS = 200  # from the robot to the grid's edge
MOVES = [move for move in itertools.product(range(-2, 3), repeat=2) if math.gcd(*move) == 1]


def shortest_exit(
    arena: Arena,
    rule: str,
    others: Sequence[tuple[str, Word]],
    point: NDArray[np.float64],
    radius: float,
    within: float,
) -> float:
    """Return the metres to the nearest point that keeps a rule, or infinity if none is found `within` reach.

    `others` are formulas that the way must not break, each with the word so far. The first is the mission's.
    """
    reach = min(math.ceil((within + 2 * ROOM) / PIXEL), MOST_PIXELS)
    shape = (2 * reach + 1,) * 2
    points = point + PIXEL * (np.indices(shape).reshape(2, -1).T - reach)
    inside = arena.inside(points)
    kinds, kind = np.unique(inside, axis=0, return_inverse=True)
    facts = set(others[0][1][-1]).difference(*(region.propositions for region in arena.regions))
    letters = [
        facts.union(*(r.propositions for r in itertools.compress(arena.regions, row))) for row in kinds
    ]
    allowed = np.array([all(can_still_hold(f, [*word, one]) for f, word in others) for one in letters])
    kept = np.array([can_still_hold(rule, [letter]) for letter in letters])

    def with_room(pixels: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return ndimage.distance_transform_edt(np.pad(pixels.reshape(shape), 1))[1:-1, 1:-1] * PIXEL > ROOM

    out = kept[kind].reshape(shape)
    free = with_room(allowed[kind]) & arena.clear_of_solids(points, radius + ROOM).reshape(shape)
    free[reach - 3 : reach + 4, reach - 3 : reach + 4] |= ~out[reach - 3 : reach + 4, reach - 3 : reach + 4]
    metres = dijkstra(_moves(arena, inside, free), indices=points.shape[0] // 2).reshape(shape)
    return float(metres[with_room(out)].min(initial=np.inf)) - ROOM


def _moves(arena: Arena, inside: NDArray[np.bool_], free: NDArray[np.bool_]) -> sparse.csr_array:
    """Return the lengths of the moves between free pixels that go against no one-way region."""
    index = np.pad(np.where(free, np.arange(free.size).reshape(free.shape), -1), 2, constant_values=-1)
    found = []
    for dx, dy in MOVES:
        against = [
            region.one_way is not None and dx * math.cos(region.one_way) + dy * math.sin(region.one_way) < 0.1
            for region in arena.regions
        ]
        source, target = index.ravel(), np.roll(index, (-dx, -dy), (0, 1)).ravel()
        barred = inside @ np.array(against, bool)
        legal = (source >= 0) & (target >= 0) & ~barred[source] & ~barred[target]
        found.append((source[legal], target[legal], np.full(legal.sum(), PIXEL * math.hypot(dx, dy))))
    sources, targets, lengths = map(np.concatenate, zip(*found, strict=True))
    return sparse.csr_array((lengths, (sources, targets)), shape=(free.size, free.size))
