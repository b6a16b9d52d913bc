"""The default transition system: its states are places, and an edge drives into a neighbour."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import networkx as nx
import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition
from comp_ltl_ros.planning.crossings import Word, crossing_words, flipped
from comp_ltl_ros.planning.edges import Edges, driven, free, joined
from comp_ltl_ros.planning.halts import find_sites, halting, stop_regions
from comp_ltl_ros.planning.landmarks import Landmarks, place_landmarks
from comp_ltl_ros.planning.problem import Halt, Problem, Start, Work
from comp_ltl_ros.planning.product import Numbering
from comp_ltl_ros.planning.terms import Terms
from comp_ltl_ros.planning.waypoints import find_waypoints, in_sight
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import Graph, build_graph
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, Indices
from comp_ltl_ros.world.taut import FIXED, OVER_STRIPS, Route
from comp_ltl_ros.world.ways import Foothold
from comp_ltl_ros.world.work import start_counts
from comp_ltl_ros.world.zones import ACROSS

_OVERSHOT = 0.035  # metres that a robot may go back in a one-way region; the guard allows little more


class TransitionSystem:
    """A roadmap whose edges are weighed by the zones, and cost `detour` metres for each region entered.

    Nodes are added after the roadmap's: the waypoints, one at the far end of each crossing of thin strips,
    and the halts. Crossings that pass through the same letters share a place, as do equal halts. The last
    nodes are spare: each problem uses them for where the robot is, and for the actions that it can do there.
    """

    def __init__(self, roadmap: Roadmap, detour: float) -> None:
        self.roadmap, self.detour = roadmap, detour
        self.letters = [place.letter for place in roadmap.places]
        self._regions = shapely.STRtree([region.area for region in roadmap.arena.regions])
        self._dwells = np.array([0.0 if region.stop else region.dwell for region in roadmap.arena.regions])
        self._inside = stop_regions(roadmap)
        self._waypoints = find_waypoints(roadmap)
        self.nodes = roadmap.nodes.then(self._waypoints.nodes)
        (one, other), points, place = self._waypoints.pairs.T, self.nodes.points, self.nodes.place
        source, target = np.r_[roadmap.graph.source, one, other], np.r_[roadmap.graph.target, other, one]
        both_ways = driven(roadmap.zones, points, source, target)
        crossing = np.flatnonzero(place[source] != place[target])
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for near, far in zip(place[source[crossing]].tolist(), place[target[crossing]].tolist(), strict=True):
            self._neighbours[near].add(far)

        edges, toll = both_ways._replace(cost=both_ways.cost.copy()), np.zeros(len(points))
        toll[target[crossing]], dwells = self._entering(points[source[crossing]], points[target[crossing]])
        edges.cost[crossing] += toll[target[crossing]]
        edges.uses[crossing, 0] += dwells
        parts, tolls, twins = [self._permitted(edges)], [toll], [np.arange(len(points))]
        self._passed: list[Word] = []  # for each place of crossings: the letters before, on and after strips
        if roadmap.strip_crossings:
            straight = self._add_strips(parts, tolls, twins)
            both_ways = joined(both_ways, straight)  # landmarks need a symmetric graph
        distances = place_landmarks(build_graph(*both_ways[:3], place), toll).distances
        self._words = [crossing_words(letters) for letters in self._passed]
        self._all_letters = [*self.letters, *(passed[-1] for passed in self._passed)]
        self._halts: dict[int, Halt] = {}  # by place
        self.halt_at: dict[int, Halt] = {}  # by node
        self._free_halts: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by place: spare node, place
        self.here = -1
        if roadmap.arena.actions or self._waypoints.of_stop:
            self._add_halts(parts, tolls, twins)
        graph, self._uses = joined(*parts).build(self.nodes.place)
        # The step on from a crossing or a halt enters nothing.
        writes = (graph.place[graph.source] != graph.place[graph.target]) & (graph.source < len(points))
        self.graph = graph._replace(entries=np.unique(graph.target[writes]))
        self._landmarks = Landmarks(distances[np.concatenate(twins)], np.concatenate(tolls))

    def _permitted(self, edges: Edges) -> Edges:
        """Drop the edges that go against a one-way region."""
        if not self.roadmap.zones:
            return edges
        lost = self.roadmap.zones.weigh(
            self.nodes.points[edges.source], self.nodes.points[edges.target]
        ).backwards
        return edges.pick(lost <= ACROSS * edges.uses[:, 1] + 1e-9)

    def _add_strips(self, parts: list[Edges], tolls: list[Floats], twins: list[Indices]) -> Edges:
        """Add the crossings of strips, both ways, and return them as plain edges.

        The lists get their edges, and for each new node its toll and the node that it lies on.
        """
        roadmap, nodes = self.roadmap, self.nodes
        moves = [(c.ends[::step], c.cells[::step]) for c in roadmap.strip_crossings for step in (1, -1)]
        near, far = np.array([ends for ends, _ in moves]).T
        number: Numbering[tuple[Word, frozenset[int] | None]] = Numbering()
        kinds = [
            number((self._letters_of(nodes.cell[a], *cells, nodes.cell[b]), self._inside.get(nodes.place[b])))
            for (a, b), cells in moves
        ]
        self._passed = [word for word, _ in number.keys]
        self._inside |= {place: own for place, (_, own) in enumerate(number.keys, len(self.letters)) if own}

        count, places = len(moves), len(self.letters) + np.array(kinds)
        cells, sides = np.full(count, OVER_STRIPS), np.full(count, FIXED)
        self.nodes = nodes.then(Route(nodes.points[far], places, cells, sides, np.zeros(count)))
        added = len(nodes.place) + np.arange(count)
        straight = driven(roadmap.zones, nodes.points, near, far)
        toll, dwells = self._entering(nodes.points[near], nodes.points[far], over_strips=True)
        uses = straight.uses + np.column_stack([dwells, np.zeros(count)])
        parts += [self._permitted(Edges(near, added, straight.cost + toll, uses)), free(added, far)]
        tolls.append(toll)
        twins.append(far)
        return straight

    def _add_halts(self, parts: list[Edges], tolls: list[Floats], twins: list[Indices]) -> None:
        """Add the halts and the spare nodes, in the same way as the crossings."""
        roadmap, actions = self.roadmap, self.roadmap.arena.actions
        ends = [np.array([crossing.ends for crossing in roadmap.strip_crossings], np.int64).ravel()]
        pairs, place_of = self._waypoints.pairs, self.nodes.place
        slants = pairs[place_of[pairs[:, 0]] != place_of[pairs[:, 1]]].ravel()
        entries = np.unique(np.concatenate([roadmap.graph.entries, slants, *ends]))
        sites = find_sites(roadmap, self.nodes.place, entries, self._waypoints.of_stop, self._inside)
        first, sizes = len(self.nodes.place), [len(site.nodes) for site in sites]
        self.here = first + sum(sizes)
        for number, (halt, place, _) in enumerate(sites, len(self._all_letters)):
            self._halts[number] = halt
            self._all_letters.append(self.letters[place])
            self._inside |= {number: self._inside[place]} if place in self._inside else {}
            if halt.stop is None:
                self._free_halts[place].append((self.here + 1 + actions.index(halt.action), number))
        places = np.repeat(np.array(list(self._halts), np.int64), sizes)
        nodes = np.concatenate([np.zeros(0, np.int64), *(site.nodes for site in sites)])
        halts = [self._halts[place] for place in places.tolist()]
        edges, spare = (
            halting(halts, nodes, first + np.arange(len(nodes)), roadmap.robot.max_speed),
            np.zeros(1 + len(actions), np.int64),
        )
        self.halt_at = dict(enumerate(halts, first)) | dict(
            enumerate((Halt(a, None) for a in actions), self.here + 1)
        )
        self.nodes = self.nodes.then(self.nodes.pick(nodes)._replace(place=places)).then(
            self.nodes.pick(spare)
        )
        parts.append(edges)
        tolls += [edges.cost[: len(nodes)], np.zeros(len(spare))]
        twins += [nodes, spare]

    def _letters_of(self, *cells: int) -> Word:
        return tuple(self.roadmap.cells.letters[cell] for cell in cells)

    def problem(self, footholds: list[Foothold], events: Letter, work: Work | None = None) -> Problem:
        """Return the system as the search takes it, with some events true throughout.

        `work` is one from `work_from`. A site that has any is given the work of a mission's start by default.
        """
        if work is None and self.has_work:
            work = self.work_from(Terms())
        starts, letters, inside = [], list(self._all_letters), dict(self._inside)
        words = dict(enumerate(self._words, len(self.letters)))
        own = next((foothold for foothold in footholds if not foothold.crosses), None)
        for foothold in footholds:
            start, route = self._start_from(foothold), foothold.route
            if foothold.strips:
                start = start._replace(crossing=len(letters))
                words[len(letters)] = crossing_words(
                    self._letters_of(route.cell[0], *foothold.strips, route.cell[-1])
                )
                inside[len(letters)] = inside.get(foothold.place, frozenset())
                letters.append(self.letters[foothold.place])
            starts.append(start)
        if events:
            letters = [letter | events for letter in letters]
            words = {place: flipped(own, events) for place, own in words.items()}
        problem = Problem(
            self.graph,
            letters,
            starts,
            self._landmarks,
            words,
            work and replace(work, inside=inside),
            self._uses,
        )
        if own is not None and own.place in self._free_halts:
            problem = self._from_here(problem, own.place, footholds.index(own))
        return replace(problem, starts=[start for start in problem.starts if len(start.nodes)])

    @property
    def has_work(self) -> bool:
        return bool(self.halt_at or self._inside or self.roadmap.arena.counters)

    def work_from(self, terms: Terms) -> Work:
        arena = self.roadmap.arena
        counts = start_counts(arena) if terms.counts is None else terms.counts
        owed = terms.owed_stops or frozenset()
        return Work(arena, self._halts, self._inside, counts, owed, terms.served_stops, terms.barred)

    def _start_from(self, foothold: Foothold) -> Start:
        roadmap, waypoints, points = self.roadmap, self._waypoints.nodes, foothold.route.points
        nodes, costs = foothold.nodes, foothold.distances
        uses = np.column_stack([costs / roadmap.robot.max_speed, costs])
        if roadmap.zones or len(waypoints.place):
            near = np.flatnonzero(waypoints.place == foothold.place).tolist()
            seen = [index for index in near if in_sight(roadmap, points[-1], waypoints.points[index])]
            nodes = np.r_[nodes, len(roadmap.nodes.place) + np.array(seen, np.int64)]
            ends, step = self.nodes.points[nodes], float(np.sum(np.hypot(*np.diff(points, axis=0).T)))
            origins = np.broadcast_to(points[-1], ends.shape)
            (costs, seconds, backwards), metres = (
                roadmap.zones.weigh(origins, ends),
                np.hypot(*(ends - origins).T),
            )
            uses = np.column_stack([seconds + step / roadmap.robot.max_speed, metres + step])
            kept = (backwards <= ACROSS * metres) | (metres <= _OVERSHOT)
            kept &= roadmap.zones.along(points).backwards.sum() <= _OVERSHOT or not foothold.crosses
            nodes, costs, uses = nodes[kept], costs[kept] + step, uses[kept]
        if foothold.crosses:
            costs = costs + self._entering(points[:1], points[-1:], over_strips=bool(foothold.strips))[0][0]
        return Start(nodes, costs, foothold.crosses, uses=uses)

    def _from_here(self, problem: Problem, place: int, index: int) -> Problem:
        """Replace the start in the robot's own place by the spare node, at which it can act on the spot."""
        graph, here, (nodes, costs, *_, uses) = problem.graph, self.here, problem.starts[index]
        assert uses is not None
        spare, halt_places = np.array(self._free_halts[place]).T
        halts = [self.halt_at[node] for node in spare.tolist()]
        acting = halting(halts, np.full(len(spare), here), spare, self.roadmap.robot.max_speed)
        places = graph.place.copy()
        places[here], places[spare] = place, halt_places
        added, added_uses = joined(Edges(np.full(len(nodes), here), nodes, costs, uses), acting).build(places)
        graph = Graph(
            graph.first + added.first,
            np.r_[graph.target, added.target],
            np.r_[graph.cost, added.cost],
            places,
            np.r_[graph.entries, spare],
        )
        distances, toll = (own.copy() for own in self._landmarks)
        distances[here:] = np.min(distances[nodes] + costs[:, None], axis=0) if len(nodes) else 0
        toll[spare] = acting.cost[: len(spare)]
        starts = list(problem.starts)
        starts[index] = Start(np.array([here]), np.zeros(1), uses=np.zeros((1, 2)))
        return replace(
            problem,
            graph=graph,
            starts=starts,
            landmarks=Landmarks(distances, toll),
            uses=np.r_[problem.uses, added_uses],
        )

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

    def _entering(
        self, origins: Floats, targets: Floats, *, over_strips: bool = False
    ) -> tuple[Floats, Floats]:
        """Return each straight move's toll for the regions that it enters, and the seconds of their dwell.

        A move over strips also pays for the regions that it leaves again.
        """
        moves = (
            shapely.linestrings(np.stack([origins, targets], axis=1))
            if over_strips
            else shapely.points(targets)
        )
        move, region = self._regions.query(moves, "intersects" if over_strips else None)
        areas = self._regions.geometries[region]
        new, stays = ~shapely.contains_xy(areas, origins[move]), shapely.contains_xy(areas, targets[move])
        dwells = np.zeros(len(origins))
        np.maximum.at(dwells, move[new & stays], self._dwells[region[new & stays]])
        entered = np.bincount(move[new & (stays | over_strips)], minlength=len(origins))
        return self.detour * entered.astype(np.float64), dwells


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
