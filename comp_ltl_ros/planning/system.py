"""The default transition system: its states are places, and an edge drives into a neighbour."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import networkx as nx
import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition
from comp_ltl_ros.planning.landmarks import place_landmarks
from comp_ltl_ros.planning.problem import Problem, Start
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.ways import Foothold


class TransitionSystem:
    """A roadmap with the cost of `detour` metres on every edge for each region that it enters."""

    def __init__(self, roadmap: Roadmap, detour: float) -> None:
        self.roadmap, self.detour = roadmap, detour
        self.letters = [place.letter for place in roadmap.places]
        self._regions = shapely.STRtree([region.area for region in roadmap.arena.regions])
        graph, points = roadmap.graph, roadmap.nodes.points
        crossing = np.flatnonzero(graph.place[graph.source] != graph.place[graph.target])
        source, target = graph.source[crossing], graph.target[crossing]
        cost, toll = graph.cost.copy(), np.zeros(len(points))
        toll[target] = detour * self._regions_entered(points[source], points[target])
        cost[crossing] += toll[target]
        self._landmarks = place_landmarks(graph, toll)
        self.graph = graph._replace(cost=cost)
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for place, neighbour in zip(graph.place[source].tolist(), graph.place[target].tolist(), strict=True):
            self._neighbours[place].add(neighbour)

    def problem(self, footholds: list[Foothold], events: Letter) -> Problem:
        """Return the system as the search takes it, with some events true throughout."""
        starts = []
        for foothold in footholds:
            points = foothold.route.points
            entered = self._regions_entered(points[:1], points[-1:])[0] if foothold.crosses else 0
            if len(foothold.nodes):
                starts.append(
                    Start(foothold.nodes, foothold.distances + self.detour * entered, foothold.crosses)
                )
        letters = [letter | events for letter in self.letters] if events else self.letters
        return Problem(self.graph, letters, starts, self._landmarks)

    def task(self, left: Letter, place: int, target: int) -> str:
        """Return the composed skill into a neighbour, from a place or (-1) from a start that lies in none."""
        return str(edge_task(self.letters, left, self._neighbours.get(place), target))

    @cached_property
    def digraph(self) -> nx.DiGraph:
        """The places, each with its `letter`, and the edges, each with its `task`."""
        graph = nx.DiGraph()
        graph.add_nodes_from((place, {"letter": letter}) for place, letter in enumerate(self.letters))
        for place, neighbours in self._neighbours.items():
            for target in sorted(neighbours):
                graph.add_edge(place, target, task=self.task(self.letters[place], place, target))
        return graph

    def _regions_entered(self, origins: Floats, targets: Floats) -> np.ndarray:
        move, region = self._regions.query(shapely.points(targets))
        areas = self._regions.geometries[region]
        new = shapely.contains_xy(areas, targets[move]) & ~shapely.contains_xy(areas, origins[move])
        return np.bincount(move[new], minlength=len(origins))


def edge_task(
    letters: Sequence[Letter], left: Letter, neighbours: Collection[int] | None, target: int
) -> Formula:
    """Return the task that leads from a place with the letter `left` into one of its neighbours.

    It names the neighbour's labels, and those left behind if these alone would not move the robot.
    The neighbour's number joins them if another would do as well, or if the others are not known.
    """
    letter = letters[target]
    parts = [proposition(name) for name in sorted(letter)]
    if letter <= left:
        parts += [negation(proposition(name)) for name in sorted(left - letter)]
    task = conjunction(parts)
    rivals = (letters[other] for other in neighbours or () if other != target)
    if neighbours is None or any(letter <= rival and task.holds_in(rival) for rival in rivals):
        return conjunction([*parts, proposition(f"@{target}")])
    return task
