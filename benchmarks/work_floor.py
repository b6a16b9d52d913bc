"""A site as the work oracle sees it: samples every 10 cm along each border, and what leads between them."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import shapely

from benchmarks.oracle import MARGIN, RADIUS, floor_of, shape

SPACING = 2 * MARGIN
LONGEST_CROSSING = 8 * MARGIN
HAIR = 0.004  # metres by which a move may cut a margin, as curves are polygons
AGAINST = 1e-4  # metres that a move may go against a one-way region, as its yaw is rounded

# What an edge takes: cost, seconds at the highest speed allowed, metres, seconds at rest, halts, recharges.
COST, DRIVING, METRES, STANDING, HALTS, RECHARGES = range(6)


@dataclass(eq=False)
class Place:
    """A connected area that is a margin deep in one set of regions."""

    regions: frozenset[int]
    cell: shapely.Geometry
    area: shapely.Geometry
    nodes: np.ndarray
    turns: int  # the first nodes, which are the corners at which a shortest way may bend
    stops: dict[int, int]  # the node of each region's stop
    rates: np.ndarray  # what one metre takes
    headings: np.ndarray  # of its one-way regions

    def moves(self, sources, targets):
        """Return the lengths of straight moves, which are infinite against a one-way region."""
        steps = targets - sources
        legal = np.all(steps @ self.headings.T >= -AGAINST, axis=-1)
        return np.where(legal, np.linalg.norm(steps, axis=-1), np.inf)

    def straight_from(self, points):
        """Return the metres from some points straight to each node."""
        lengths = self.moves(points[:, None], self.nodes)
        if self.area.convex_hull.area > self.area.area + 1e-9:
            ends = np.stack(np.broadcast_arrays(points[:, None], self.nodes), axis=2)
            lengths[~_covers(self.area, ends) & (lengths > 0)] = np.inf
        return lengths

    @functools.cached_property
    def metres(self):
        """The shortest way from each node to each."""
        metres = self.straight_from(self.nodes)
        for turn in range(self.turns):
            np.minimum(metres, metres[:, [turn]] + metres[turn], out=metres)
        return metres


class Floor:
    """A site as places and links. A link is a set of edges that all change the search's state alike.

    `drives`, `crossings`, `rests` and `actions` hold the numbers of each place's links.
    """

    def __init__(self, site, starts=(), top_speed=1.0):
        """Each of `starts` becomes a node, so that an action can be done there without a move."""
        self.site, self.top_speed, self._starts = site, top_speed, np.reshape(starts, (-1, 2))
        self._free = floor_of(site).buffer(-RADIUS - MARGIN, quad_segs=4)
        shapes, room = [shape(region) for region in site["regions"]], shapely.box(*site["bounds"])
        borders = shapely.union_all(shapely.boundary([room, *shapes]), grid_size=1e-6)
        faces = {}
        for face in shapely.get_parts(shapely.polygonize(shapely.get_parts(borders))):
            inside = shapely.contains(shapes, face.point_on_surface())
            faces.setdefault(frozenset(np.flatnonzero(inside).tolist()), []).append(face)
        self.places = [
            self._place(regions, cell, area)
            for regions, parts in faces.items()
            for cell in shapely.get_parts(shapely.union_all(parts))
            for area in shapely.get_parts(self._deep_in(cell))
            if area.area > 0
        ]
        self._links = []
        self.drives = {place: self._drives(place) for place in self.places}
        self.crossings = {place: {} for place in self.places}
        for one, other in itertools.permutations(self.places, 2):
            if one.regions != other.regions and one.area.distance(other.area) < 2.1 * MARGIN:
                self.crossings[one][other] = self._crossings(one, other)
        self.rests = {(place, n): self._rest(place, n) for place in self.places for n in place.regions}
        self.actions = {
            (place, name): self._action(place, action)
            for place in self.places
            for name, action in site["actions"].items()
        }
        # The edges of a link that leave a node lie between two neighbours in its row of `firsts`.
        sources, self.targets, self.takes = map(np.concatenate, zip(*self._links, strict=True))
        width = 1 + max(len(place.nodes) for place in self.places)
        links = np.repeat(np.arange(len(self._links)), [len(link[0]) for link in self._links])
        self.firsts = np.searchsorted(links * width + sources, np.arange(len(self._links) * width))
        self.firsts = self.firsts.reshape(-1, width)

    def standing_nodes(self, place, regions):
        """Return the nodes at the stops of some regions, or every node if none of them has a stop."""
        stopping = [number for number in regions if "stop" in self.site["regions"][number]]
        nodes = [place.stops[number] for number in stopping if number in place.stops]
        return np.array(nodes, int) if stopping else np.arange(len(place.nodes))

    def labels(self, regions):
        entries = [self.site["regions"][number] for number in regions]
        return frozenset(name for entry in entries for name in [entry["name"], *entry.get("labels", [])])

    def locate(self, point):
        """Return the place of a point, and the metres from it to each node there."""
        spot_ = shapely.Point(point)
        place = min(self.places, key=lambda one: (one.cell.distance(spot_), one.area.distance(spot_)))
        nearest = shapely.get_coordinates(shapely.shortest_line(spot_, place.area))[1:]
        straight = place.straight_from(nearest)[0] + math.dist(point, nearest[0])
        return place, (straight[:, None] + place.metres).min(axis=0)

    def _deep_in(self, cell):
        return cell.buffer(-MARGIN, quad_segs=2).intersection(self._free)

    def _place(self, regions, cell, area):
        entries = {number: self.site["regions"][number] for number in regions}
        rings = [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(area.normalize())]
        inward = [ring[_turn(ring) > 1e-12] for ring in rings]
        left, bottom, right, top = np.round(np.divide(cell.bounds, SPACING))
        grid = SPACING * (np.mgrid[left:right, bottom:top].reshape(2, -1).T + 0.5)
        points = shapely.points(grid)
        on_border = shapely.dwithin(area, points, 1e-6) & shapely.dwithin(
            cell.boundary, points, MARGIN + 1e-6
        )
        stops = {
            number: entry["stop"][:2]
            for number, entry in entries.items()
            if "stop" in entry and area.covers(shapely.Point(entry["stop"][:2]))
        }
        starts = self._starts[shapely.intersects_xy(area, *self._starts.T)]
        nodes = np.vstack([*inward, grid[on_border], starts, *stops.values()])
        slowness = max([1, *(self.top_speed / e.get("max_speed", np.inf) for e in entries.values())])
        cost = max([1, *(entry.get("cost", 1) for entry in entries.values())])
        yaws = np.array([entry["one_way"] for entry in entries.values() if "one_way" in entry])
        return Place(
            regions,
            cell,
            area,
            nodes,
            turns=sum(map(len, inward)),
            stops={number: len(nodes) - len(stops) + index for index, number in enumerate(stops)},
            rates=np.array([cost * slowness, slowness / self.top_speed, 1, 0, 0, 0]),
            headings=np.column_stack([np.cos(yaws), np.sin(yaws)]),
        )

    def _link(self, sources, targets, takes):
        self._links.append((sources, targets, np.broadcast_to(takes, (len(sources), 6))))
        return len(self._links) - 1

    def _drives(self, place):
        sources, targets = np.nonzero(np.isfinite(place.metres))
        return self._link(sources, targets, np.outer(place.metres[sources, targets], place.rates))

    def _rest(self, place, number):
        nodes = self.standing_nodes(place, [number])
        return self._link(nodes, nodes, [0, 0, 0, self.site["regions"][number].get("dwell", 0), 1, 0])

    def _action(self, place, action):
        nodes, seconds = self.standing_nodes(place, place.regions), action.get("seconds", 0)
        halts = not place.stops  # at a stop, the rest that serves it is the halt
        return self._link(
            nodes, nodes, [seconds * self.top_speed, 0, 0, seconds, halts, "recharge" in action]
        )

    def _crossings(self, one, other):
        sources, targets = one.nodes[:, None], other.nodes
        lengths = np.maximum(one.moves(sources, targets), other.moves(sources, targets))
        source, target = np.nonzero(lengths <= LONGEST_CROSSING)
        ends = np.stack([one.nodes[source], other.nodes[target]], axis=1)
        near_parts = shapely.intersection(shapely.linestrings(ends), one.cell)
        once = shapely.get_num_geometries(near_parts) == 1
        kept = once & _covers(self._deep_in(one.cell.union(other.cell)), ends)
        near = shapely.length(near_parts)
        takes = np.outer(near, one.rates) + np.outer(lengths[source, target] - near, other.rates)
        return self._link(source[kept], target[kept], takes[kept])


def _turn(ring):
    before, after = ring - np.roll(ring, 1, 0), np.roll(ring, -1, 0) - ring
    return before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]


def _covers(area, ends):
    shapely.prepare(wider := area.buffer(HAIR, join_style="mitre"))
    return shapely.contains_properly(wider, shapely.linestrings(ends))
