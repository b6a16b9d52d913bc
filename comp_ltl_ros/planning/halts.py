"""Where the robot may come to rest to do an action, or to make a region's stop.

Each halt is a node in a place of its own, beside the node at which it is made. The edge there costs the time
that it takes, and the edge back is free.
"""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.planning.budget import RECHARGE
from comp_ltl_ros.planning.edges import Edges, free, joined
from comp_ltl_ros.planning.problem import Halt
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Indices

_LEAST_COST = 0.01  # metres, so that no plan halts for nothing
_MOST_NAMES = 10  # of events and counters in one condition, for all their values to be tried


class Site(NamedTuple):
    """A halt, and where it can be made."""

    halt: Halt
    place: int
    nodes: Indices


def may_hold(condition: Formula, labels: Letter, changing: Collection[str]) -> bool:
    """Say whether a Boolean formula holds with these labels for some values of the `changing` names."""
    named = sorted(condition.names.intersection(changing))
    if len(named) > _MOST_NAMES:
        return True
    values = itertools.product((False, True), repeat=len(named))
    return any(condition.holds_in(labels.union(itertools.compress(named, on))) for on in values)


def stop_regions(roadmap: Roadmap) -> dict[int, frozenset[int]]:
    """Return for each place in a region with a stop the numbers of all such regions."""
    found: dict[int, frozenset[int]] = {}
    if with_stop := [(n, region) for n, region in enumerate(roadmap.arena.regions) if region.stop]:
        tree = shapely.STRtree([place.area for place in roadmap.places])
        for number, region in with_stop:
            for place in tree.query(region.area, "intersects").tolist():
                if region.propositions <= roadmap.places[place].letter:
                    found[place] = found.get(place, frozenset()) | {number}
    return found


def find_sites(
    roadmap: Roadmap,
    place_of: Indices,
    entries: Indices,
    stop_nodes: dict[int, int],
    inside: dict[int, frozenset[int]],
) -> list[Site]:
    """Return the halts at each stop, and each action at the entries of the places that have no stop for it.

    Those entries serve for the whole place: a route that goes on passes one anyway.
    """
    arena, cells = roadmap.arena, roadmap.cells
    changing = arena.propositions - arena.labels
    at_stop = {n: cells.letters[cells.locate(r.stop[:2])] for n, r in enumerate(arena.regions) if r.stop}
    sites = [Site(Halt(None, n), int(place_of[node]), np.array([node])) for n, node in stop_nodes.items()]
    letters = {*at_stop.values(), *(place.letter for place in roadmap.places)} if arena.actions else ()
    for action in arena.actions:
        condition = Formula("&", (action.at, action.needs))
        fitting = {letter for letter in letters if may_hold(condition, letter, changing)}
        sites += [
            Site(Halt(action, number), int(place_of[node]), np.array([node]))
            for number, node in stop_nodes.items()
            if at_stop[number] in fitting
        ]
        sites += [
            Site(Halt(action, None), number, entries[place_of[entries] == number])
            for number, place in enumerate(roadmap.places)
            if place.letter in fitting and not any(at_stop[n] in fitting for n in inside.get(number, ()))
        ]
    return sites


def halting(halts: Sequence[Halt], nodes: Indices, added: Indices, top_speed: float) -> Edges:
    """Return the edges between nodes and the `added` ones of their halts, and then those back."""
    seconds = np.array([halt.action.seconds if halt.action else 0.0 for halt in halts])
    metres = np.array([RECHARGE if halt.action and halt.action.recharge else 0.0 for halt in halts])
    there = Edges(nodes, added, seconds * top_speed + _LEAST_COST, np.column_stack([seconds, metres]))
    return joined(there, free(added, nodes))
