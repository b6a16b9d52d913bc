"""Builds the worlds that training drives in: chains of legs through random arenas, as plain arrays."""

from itertools import pairwise

import numpy as np
import shapely

from comp_ltl_ros.control.corridor import PREVIEW, Corridor, lay_corridor
from comp_ltl_ros.control.edges import WALL
from comp_ltl_ros.control.terrain import Terrain
from comp_ltl_ros.skills.observation import EDGES, FAR
from comp_ltl_ros.training.environment import BLOCK, Worlds
from comp_ltl_ros.training.layouts import random_layout
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.graph import spread, trace_back
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.taut import pull_taut

CHAINS_PER_ARENA = 8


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
            paths = _wander(roadmap, random)
            for index, path in enumerate(paths):
                built.append(_leg(lay_corridor(terrain, path, paths[index + 1 :])))
    return Worlds(*(np.concatenate(column) for column in zip(*built, strict=True)))


def _wander(roadmap: Roadmap, random: np.random.Generator) -> list[Floats]:
    """Return the paths of a few legs in a row, pulled taut together as a plan's are."""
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


def _leg(corridor: Corridor) -> Worlds:
    terrain, samples = corridor.terrain, corridor.samples
    own = samples[:, : corridor.goal + 1]
    filler = np.tile([[FAR], [FAR], [1.0], [0.0]], EDGES)
    edges = np.hstack([terrain.edges, filler])
    roles = np.concatenate([corridor.roles, np.full(EDGES, WALL, np.int8)])

    centres = own[:, np.minimum(np.arange(0, corridor.goal + 1, BLOCK) + BLOCK // 2, corridor.goal)]
    gaps = np.hypot(*Segments(*edges).seen_from(centres[0, :, None], centres[1, :, None]).nearest_points())
    nearest = np.argpartition(gaps, EDGES - 1, axis=1)[:, :EDGES]
    around = Segments(*edges[:, nearest[np.arange(own.shape[1]) // BLOCK]])
    room = np.hypot(*around.seen_from(own[0, :, None], own[1, :, None]).nearest_points()).min(axis=1)
    room *= shapely.contains_xy(corridor.areas[0], *own)
    return Worlds(
        samples=samples.T.astype(np.float32),
        room=np.pad(room, (0, PREVIEW)).astype(np.float32),
        edges=edges[:, nearest].transpose(1, 0, 2).astype(np.float32),
        roles=roles[nearest],
        goal=np.array([corridor.goal]),
        rests=np.array([corridor.rests]),
        exact=np.array([corridor.exact]),
        depth=np.array([corridor.depth], np.float32),
    )
