"""The default transition system: its states are places, and an edge drives into a neighbour."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import networkx as nx
import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition
from comp_ltl_ros.planning.crossings import Word, crossing_words, flipped
from comp_ltl_ros.planning.landmarks import Landmarks, place_landmarks
from comp_ltl_ros.planning.problem import Problem, Start
from comp_ltl_ros.planning.product import Numbering
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import build_graph
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.taut import FIXED, OVER_STRIPS, Route
from comp_ltl_ros.world.ways import Foothold


class TransitionSystem:
    """A roadmap with the cost of `detour` metres on every edge for each region that it enters.

    Each crossing of thin strips gets a node of its own, at its far end. Those that pass through the same
    letters share a place, numbered after the roadmap's.
    """

    def __init__(self, roadmap: Roadmap, detour: float) -> None:
        self.roadmap, self.detour = roadmap, detour
        self.letters = [place.letter for place in roadmap.places]
        self.nodes = roadmap.nodes
        self._regions = shapely.STRtree([region.area for region in roadmap.arena.regions])
        graph, points = roadmap.graph, roadmap.nodes.points
        crossing = np.flatnonzero(graph.place[graph.source] != graph.place[graph.target])
        source, target = graph.source[crossing], graph.target[crossing]
        cost, toll = graph.cost.copy(), np.zeros(len(points))
        toll[target] = detour * self._regions_entered(points[source], points[target])
        cost[crossing] += toll[target]
        self.graph = graph._replace(cost=cost)
        self._passed: list[Word] = []  # for each place of crossings: the letters before, on and after strips
        self._landmarks = self._add_strips(toll) if roadmap.strip_crossings else place_landmarks(graph, toll)
        self._words = [crossing_words(letters) for letters in self._passed]
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for place, neighbour in zip(graph.place[source].tolist(), graph.place[target].tolist(), strict=True):
            self._neighbours[place].add(neighbour)

    def _add_strips(self, toll: Floats) -> Landmarks:
        """Add the crossings of strips, both ways, to the graph and the nodes. Return the landmarks."""
        roadmap, nodes, graph = self.roadmap, self.nodes, self.graph
        moves = [(c.ends[::step], c.cells[::step]) for c in roadmap.strip_crossings for step in (1, -1)]
        near, far = np.array([ends for ends, _ in moves]).T
        number: Numbering[Word] = Numbering()
        kinds = [number(self._letters_of(nodes.cell[a], *cells, nodes.cell[b])) for (a, b), cells in moves]
        self._passed = number.keys

        count, places = len(moves), len(self.letters) + np.array(kinds)
        cells, sides = np.full(count, OVER_STRIPS), np.full(count, FIXED)
        self.nodes = nodes.then(Route(nodes.points[far], places, cells, sides, np.zeros(count)))
        added = len(graph.place) + np.arange(count)
        lengths = np.hypot(*(nodes.points[far] - nodes.points[near]).T)
        tolls = self.detour * self._regions_touched(nodes.points[near], nodes.points[far])
        self.graph = build_graph(
            np.r_[graph.source, near, added],
            np.r_[graph.target, added, far],
            np.r_[graph.cost, lengths + tolls, np.zeros(count)],
            self.nodes.place,
        )._replace(entries=np.r_[graph.entries, added])  # the step on to the far end enters nothing

        # Landmarks need a symmetric graph, so they see each crossing as a plain edge.
        edges = np.r_[graph.source, near], np.r_[graph.target, far], np.r_[roadmap.graph.cost, lengths]
        distances = place_landmarks(build_graph(*edges, graph.place), toll).distances
        return Landmarks(np.vstack([distances, distances[far]]), np.r_[toll, tolls])

    def _letters_of(self, *cells: int) -> Word:
        return tuple(self.roadmap.cells.letters[cell] for cell in cells)

    def problem(self, footholds: list[Foothold], events: Letter) -> Problem:
        """Return the system as the search takes it, with some events true throughout."""
        starts, words = [], list(self._words)
        letters = [*self.letters, *(passed[-1] for passed in self._passed)]
        for foothold in (foothold for foothold in footholds if len(foothold.nodes)):
            route, crossing = foothold.route, None
            count = self._regions_touched if foothold.strips else self._regions_entered
            toll = self.detour * count(route.points[:1], route.points[-1:])[0] if foothold.crosses else 0
            if foothold.strips:
                crossing = len(letters)
                letters.append(self.letters[foothold.place])
                passed = self._letters_of(route.cell[0], *foothold.strips, route.cell[-1])
                words.append(crossing_words(passed))
            starts.append(Start(foothold.nodes, foothold.distances + toll, foothold.crosses, crossing))
        if events:
            letters, words = [letter | events for letter in letters], [flipped(own, events) for own in words]
        crossings = dict(enumerate(words, len(self.letters)))
        return Problem(self.graph, letters, starts, self._landmarks, crossings)

    def task(self, left: Letter, place: int, target: int) -> str:
        """Return the composed skill into a neighbour, from a place or (-1) from a start that lies in none."""
        return str(edge_task(self.letters, left, self._neighbours.get(place), target))

    @cached_property
    def digraph(self) -> nx.DiGraph:
        """The places, each with its `letter`, and the edges, each with its `task`. Some are `over_strips`."""
        graph = nx.DiGraph()
        graph.add_nodes_from((place, {"letter": letter}) for place, letter in enumerate(self.letters))
        for place, neighbours in self._neighbours.items():
            for target in sorted(neighbours):
                graph.add_edge(place, target, task=self.task(self.letters[place], place, target))
        for crossing in self.roadmap.strip_crossings:
            for place, target in itertools.permutations(self.nodes.place[list(crossing.ends)].tolist()):
                if not graph.has_edge(place, target):
                    task = self.task(self.letters[place], -1, target)
                    graph.add_edge(place, target, task=task, over_strips=True)
        return graph

    def _regions_entered(self, origins: Floats, targets: Floats) -> np.ndarray:
        move, region = self._regions.query(shapely.points(targets))
        areas = self._regions.geometries[region]
        new = shapely.contains_xy(areas, targets[move]) & ~shapely.contains_xy(areas, origins[move])
        return np.bincount(move[new], minlength=len(origins))

    def _regions_touched(self, origins: Floats, targets: Floats) -> np.ndarray:
        """Count the regions that each straight move enters, even if it leaves them again."""
        move, region = self._regions.query(
            shapely.linestrings(np.stack([origins, targets], axis=1)), "intersects"
        )
        new = ~shapely.contains_xy(self._regions.geometries[region], origins[move])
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
