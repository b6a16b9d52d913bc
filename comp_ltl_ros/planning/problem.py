"""What the search is given and what it returns. Neither holds any geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.planning.landmarks import Landmarks
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import Graph, spread
from comp_ltl_ros.world.shapes import Flags, Floats, Indices


class Start(NamedTuple):
    """Nodes of one place at which a run may begin."""

    nodes: Indices
    costs: Floats
    writes_letter: bool = False  # whether getting there enters the place, or the robot is in it already


@dataclass(frozen=True, eq=False)
class Problem:
    """A transition system, and where the robot joins it."""

    graph: Graph
    letters: Sequence[Letter]  # of each place
    starts: Sequence[Start]
    landmarks: Landmarks | None = None  # these only speed the search up

    def spread(self, passable: Flags) -> tuple[Floats, Indices]:
        """Return each node's cost from the start, and the node before it."""
        nodes = np.concatenate([np.zeros(0, np.int64), *(start.nodes for start in self.starts)])
        costs = np.concatenate([np.zeros(0), *(start.costs for start in self.starts)])
        return spread(self.graph, nodes, costs, passable)


@dataclass(frozen=True, eq=False)
class Run:
    """A path of nodes, and for an endless run a closed path from its last node, which is an entry."""

    prefix: Indices
    prefix_cost: float
    cycle: Indices | None = None
    cycle_cost: float = 0.0
    optimal: bool = True

    @property
    def once_round(self) -> Indices:
        """The nodes of the prefix, and then of one lap."""
        return self.prefix if self.cycle is None else np.concatenate([self.prefix, self.cycle[1:]])

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Lower is better: any finite run before an endless one, whose cycle counts first."""
        return self.cycle is not None, round(self.cycle_cost, 2), self.prefix_cost
