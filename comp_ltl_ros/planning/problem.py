"""What the search is given and what it returns. Neither holds any geometry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.planning.budget import Budget
from comp_ltl_ros.planning.crossings import Word
from comp_ltl_ros.planning.landmarks import Landmarks
from comp_ltl_ros.planning.plan import Rank
from comp_ltl_ros.planning.terms import Deadline
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import Graph, build_graph, spread
from comp_ltl_ros.world.shapes import Flags, Floats, Indices
from comp_ltl_ros.world.work import Action, Counts


class Start(NamedTuple):
    """Nodes of one place at which a run may begin."""

    nodes: Indices
    costs: Floats
    writes_letter: bool = False  # whether getting there enters the place, or the robot is in it already
    crossing: int | None = None  # if getting there crosses thin strips, the place that stands for that
    uses: Floats | None = None  # for each node, the seconds and the metres of getting there


class Halt(NamedTuple):
    """Coming to rest, to do an action or to make the stop of the region with this number, or both."""

    action: Action | None
    stop: int | None


@dataclass(frozen=True, eq=False)
class Work:
    """What a site with actions, counters or stops adds to a problem. Regions are given by their numbers."""

    arena: Arena
    halts: Mapping[int, Halt]  # the places that stand for one
    inside: Mapping[int, frozenset[int]]  # by place: the regions with a stop that it lies in
    counts: Counts
    owed: frozenset[int] = frozenset()  # stops that the robot must make before it leaves their regions
    served: frozenset[int] = frozenset()
    barred: frozenset[tuple[str, Letter]] = frozenset()
    deadlines: tuple[Deadline, ...] = ()  # these need a budget
    shut: frozenset[int] = frozenset()  # halts that this search leaves out


@dataclass(frozen=True, eq=False)
class Problem:
    """A transition system, and where the robot joins it.

    Some places stand for a crossing of thin strips. Entering one writes any of its words, and leaving it for
    the place beyond the strips writes nothing more. Its letter is that of the place beyond. A place that
    stands for a halt is left in the same way. No letter here has the name of an action or a counter.
    """

    graph: Graph
    letters: Sequence[Letter]  # of each place
    starts: Sequence[Start]
    landmarks: Landmarks | None = None  # these only speed the search up
    crossings: Mapping[int, frozenset[Word]] = field(default_factory=dict)  # the words of each such place
    work: Work | None = None
    uses: Floats = field(
        default_factory=lambda: np.zeros((0, 2))
    )  # with work: each edge's seconds and metres
    budget: Budget | None = None  # for those; None if nothing limits them
    leads: Mapping[int, Indices] = field(
        default_factory=dict
    )  # the nodes that the robot passes before a start

    @cached_property
    def in_crossing(self) -> Flags:
        """For each node, whether its place stands for a crossing or a halt."""
        passing = [*self.crossings, *(self.work.halts if self.work else ())]
        if not passing:
            return np.zeros(len(self.graph.place), bool)
        flags = np.zeros(len(self.letters), bool)
        flags[passing] = True
        return flags[self.graph.place]

    def without_crossings(self) -> "Problem":
        graph, kept = self.graph, ~self.in_crossing[self.graph.target]
        graph = build_graph(graph.source[kept], graph.target[kept], graph.cost[kept], graph.place)
        return replace(self, graph=graph, starts=[start for start in self.starts if start.crossing is None])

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
    def rank(self) -> Rank:
        """Lower is better: any finite run before an endless one, whose cycle counts first."""
        return self.cycle is not None, round(self.cycle_cost, 2), self.prefix_cost
