"""Builds the worlds that training drives in: chains of legs through random arenas, as plain arrays."""

from itertools import pairwise

import numpy as np
import shapely

from comp_ltl_ros.skills.course import Course, lay_course
from comp_ltl_ros.skills.environment import BLOCK, Worlds
from comp_ltl_ros.skills.layouts import random_layout
from comp_ltl_ros.skills.observation import EDGES, FAR, PREVIEW, RANGE, WALL
from comp_ltl_ros.skills.terrain import TOLERANCE, Terrain, edge_lines, outline_edges
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.graph import spread, trace_back
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats, grown
from comp_ltl_ros.world.taut import pull_taut

CHAINS_PER_ARENA = 8
UNMAPPED_SHARE = 0.6  # of the legs on which an obstacle is tried; it fits on few


def build_worlds(legs: int, radii: tuple[float, float], seed: int) -> Worlds:
    """Return at least that many legs, for robots with radii in the given range."""
    random = np.random.default_rng(seed)
    built: list[Worlds] = []
    while len(built) < legs:
        robot = Robot("force", float(np.exp(random.uniform(*np.log(radii)))))
        roadmap = build_roadmap(parse_arena(random_layout(random, robot.radius)), robot)
        if not roadmap.places:
            continue
        terrain = Terrain(roadmap)
        for _ in range(CHAINS_PER_ARENA):
            routes = _wander(roadmap, random)
            for index, route in enumerate(routes):
                built.append(_leg(terrain, lay_course(terrain, route, routes[index + 1 :]), random))
    return Worlds(*(np.concatenate(column) for column in zip(*built, strict=True)))


def _wander(roadmap: Roadmap, random: np.random.Generator) -> list[Floats]:
    """Return the routes of a few legs in a row, pulled taut together as a plan's are."""
    place_of, nodes = roadmap.graph.place, [int(random.integers(len(roadmap.graph.place)))]
    for _ in range(random.integers(1, 8)):
        passable = np.arange(len(roadmap.places)) == place_of[nodes[-1]]
        cost, parent = spread(roadmap.graph, np.array(nodes[-1:]), np.zeros(1), passable)
        entries = np.flatnonzero(np.isfinite(cost) & ~passable[place_of])
        if len(entries):
            entries = entries[place_of[entries] == random.choice(np.unique(place_of[entries]))]
            entry = entries[np.argmin(cost[entries] + random.exponential(0.7, len(entries)))]
            nodes += list(trace_back(parent, int(entry)))[1:]
    route = pull_taut(roadmap.fences, roadmap.nodes.pick(np.array(nodes)).pinned(0))
    return [route.points[first : last + 1] for first, last in pairwise([0, *route.entries])]


def _leg(terrain: Terrain, course: Course, random: np.random.Generator) -> Worlds:
    stations = course.stations
    own = stations[:, : course.goal + 1]
    filler = np.tile([[FAR], [FAR], [1.0], [0.0]], EDGES)
    obstacle = _unmapped_obstacle(terrain, own, random)
    extra = np.hstack([filler, outline_edges(obstacle)])
    edges = np.hstack([terrain.edges, extra])
    roles = np.concatenate([course.roles, np.full(extra.shape[1], WALL, np.int8)])

    centres = own[:, np.minimum(np.arange(0, course.goal + 1, BLOCK) + BLOCK // 2, course.goal)]
    gaps = np.hypot(*Segments(*edges).seen_from(centres[0, :, None], centres[1, :, None]).nearest_points())
    nearest = np.argpartition(gaps, EDGES - 1, axis=1)[:, :EDGES]
    around = Segments(*edges[:, nearest[np.arange(own.shape[1]) // BLOCK]])
    room = np.hypot(*around.seen_from(own[0, :, None], own[1, :, None]).nearest_points()).min(axis=1)
    room *= shapely.contains_xy(terrain.cells.areas[course.source], *own) & ~shapely.contains_xy(
        obstacle, *own
    )
    return Worlds(
        stations=stations.T.astype(np.float32),
        room=np.pad(room, (0, PREVIEW)).astype(np.float32),
        edges=edges[:, nearest].transpose(1, 0, 2).astype(np.float32),
        roles=roles[nearest],
        goal=np.array([course.goal]),
        rests=np.array([course.following is None]),
    )


def _unmapped_obstacle(terrain: Terrain, way: Floats, random: np.random.Generator) -> shapely.Polygon:
    """Return a grown obstacle that stands on the way with room to pass it, or an empty area."""
    if random.random() < UNMAPPED_SHARE:
        for x, y in way.T[random.integers(way.shape[1], size=4)] + random.normal(0, 0.15, (4, 2)):
            half_width, half_height = random.uniform(0.01, 0.25, 2)
            box = shapely.box(x - half_width, y - half_height, x + half_width, y + half_height)
            obstacle = grown(box, terrain.radius).simplify(2 * TOLERANCE)
            lines = edge_lines(terrain.edges[:, terrain.near(x, y, RANGE + terrain.radius)])
            others = np.append(lines, shapely.points(way.T[[0, -1]]))
            if not shapely.dwithin(obstacle, others, 0.15).any():
                return obstacle
    return shapely.Polygon()
