"""The edges of a transition system while it is put together, with all that each costs and uses up."""

from typing import NamedTuple

import numpy as np

from comp_ltl_ros.world.graph import Graph, build_graph
from comp_ltl_ros.world.shapes import Flags, Floats, Indices
from comp_ltl_ros.world.zones import Zones


class Edges(NamedTuple):
    source: Indices
    target: Indices
    cost: Floats
    uses: Floats  # rows of seconds and metres

    def pick(self, rows: Indices | Flags) -> "Edges":
        return Edges._make(column[rows] for column in self)

    def build(self, place: Indices) -> tuple[Graph, Floats]:
        """Return the graph, and `uses` in the order of its edges."""
        source, target, cost, uses = self.pick(np.argsort(self.source, kind="stable"))
        return build_graph(source, target, cost, place), uses


def joined(*parts: Edges) -> Edges:
    return parts[0] if len(parts) == 1 else Edges._make(map(np.concatenate, zip(*parts, strict=True)))


def driven(zones: Zones, points: Floats, source: Indices, target: Indices) -> Edges:
    """Return the straight moves between some points."""
    origins, ends = points[source], points[target]
    cost, seconds, _ = zones.weigh(origins, ends)
    return Edges(source, target, cost, np.column_stack([seconds, np.hypot(*(ends - origins).T)]))


def free(source: Indices, target: Indices) -> Edges:
    return Edges(source, target, np.zeros(len(source)), np.zeros((len(source), 2)))
