"""Random arenas and missions for the driving benchmarks. Training uses none of these generators."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from benchmarks.oracle import shape
from comp_ltl_ros.world.arena import parse_arena

GOALS = ("a", "b", "c", "d")
HAZARDS = ("lava", "wet")
KINDS = ("reach", "sequence", "avoid", "until", "cover", "patrol")
MARGIN = 0.05


@dataclass(frozen=True)
class Mission:
    """A formula that both Spot and the product read, and where it starts. It may have no plan."""

    kind: str
    formula: str
    goals: tuple[str, ...]
    start: tuple[float, float, float]

    @property
    def patrol(self):
        return self.kind == "patrol"


def random_arena(random, radius=0.2):
    """Return the content of an arena file of shapes, from one of several families."""
    families = (scattered, clustered, tiled, fenced, slotted, building)
    return families[random.integers(len(families))](random, radius)


def random_mission(random, arena, radius=0.2):
    """Return a mission in an arena. A third start within a hand's width of a wall or a border."""
    labels = {label for region in arena["regions"] for label in region["labels"]}
    goals = [str(name) for name in random.permutation(sorted(labels & set(GOALS)))]
    a, b, c = (goals * 3)[:3]
    hazards = sorted(labels & set(HAZARDS)) or [goals[-1]]
    avoid = f"!{random.choice(hazards)}" if random.random() < 0.5 else f"!({' | '.join(hazards)})"
    kind = str(random.choice(KINDS))
    options = {
        "reach": [(f"F {a}", [a]), (f"F({a} & !{b})", [a]), (f"F({a} | {b})", [a, b])],
        "sequence": [
            (f"F({a} & F({b} & F {c}))", [a, b, c]),
            (f"F({a} & F({b} & F {a})) & G {avoid}", [a, b]),
            (f"F({a} & F(!{a} & F({a} & F {b}))) & G {avoid}", [a, b]),
        ],
        "avoid": [(f"F {a} & G {avoid}", [a]), (f"F({a} & F {b}) & G {avoid}", [a, b])],
        "until": [(f"({avoid} & !{b}) U ({a} & ({avoid} U {b}))", [a, b]), (f"{avoid} U {a}", [a])],
        "cover": [(" & ".join(f"F {goal}" for goal in goals) + f" & G {avoid}", goals)],
        "patrol": [
            (f"GF {a} & GF {b} & GF !{a} & G {avoid}", [a, b]),
            (f"GF {a} & GF {b} & GF {c} & GF !{a} & G {avoid}", [a, b, c]),
        ],
    }[kind]
    formula, named = options[random.integers(len(options))]
    if "fence" in labels:
        formula = f"({formula}) & G fence"
    return Mission(kind, formula, tuple(named), _start(random, arena, radius))


def scattered(random, radius):
    """Shapes of every size thrown on an open floor, free to overlap."""
    bounds = _bounds(random, radius)
    obstacles = [
        _blob(random, _spot(random, bounds), random.uniform(0.1, 1.0)) for _ in range(random.integers(9))
    ]
    names = [*GOALS, *random.choice(GOALS, 2), *random.choice(HAZARDS, random.integers(4, 10))]
    regions = [_region(name, _blob(random, _spot(random, bounds), _size(random, name))) for name in names]
    return {"bounds": bounds, "obstacles": obstacles, "regions": regions}


def clustered(random, radius):
    """Small goals that touch a hazard, lie in its bay, or nest in each other."""
    arena = {"bounds": _bounds(random, radius), "obstacles": [], "regions": []}
    for goal in GOALS:
        (x, y), size = _spot(random, arena["bounds"], 1.5), random.uniform(0.08, 0.4)
        hazard, wide = random.choice(HAZARDS), size + random.uniform(0.2, 0.8)
        inner = {"rectangle": [x - size, y - size, x + size, y + size]}
        match random.integers(4):
            case 0:
                around = _region(hazard, {"rectangle": [x - size - wide, y - wide, x - size, y + wide]})
            case 1:
                bay = shapely.box(x - wide, y - wide, x + wide, y + wide) - shapely.box(
                    x - size, y - size, x + size, y + 9
                )
                around = _region(hazard, _polygon(bay))
            case 2:
                around = _region(random.choice(GOALS), {"circle": [x, y, 1.5 * size + wide]})
            case _:
                around = _region(hazard, {"circle": [x + size + wide, y, wide]})
                inner = {"circle": [x, y, size]}
        arena["regions"] += [_region(goal, inner), around]
    arena["regions"] += [
        _region(name, _blob(random, _spot(random, arena["bounds"]), 1.0)) for name in HAZARDS
    ]
    return arena


def tiled(random, radius):
    """A floor wholly covered by rooms of uneven sizes, with no walls between them."""
    bounds = _bounds(random, radius)
    tiles = _split(random, bounds, 0.7, 3.2)
    names = [*GOALS, *random.choice([*HAZARDS, "hall", "lobby", "ward", "store", "lab"], len(tiles))]
    regions = [
        _region(n, {"rectangle": tiles[i]})
        for n, i in zip(names, random.permutation(len(tiles)), strict=False)
    ]
    obstacles = [_blob(random, _spot(random, bounds), 0.4) for _ in range(random.integers(4))]
    return {"bounds": bounds, "obstacles": obstacles, "regions": regions}


def fenced(random, radius):
    """A winding geofence, in places little wider than two margins, that the robot must stay within."""
    bounds = _bounds(random, radius)
    stops = [_spot(random, bounds, 1.0) for _ in range(6)]
    lanes = [
        shapely.LineString(stops[i : i + 2]).buffer(random.uniform(0.07, 0.6), quad_segs=2) for i in range(5)
    ]
    fence = shapely.union_all([*lanes, *shapely.buffer(shapely.points(stops), 0.6, quad_segs=2)])
    regions = [_region("fence", _polygon(fence))]
    regions += [
        _region(goal, _blob(random, stop, 0.35)) for goal, stop in zip(GOALS, stops[::-1], strict=False)
    ]
    regions += [_region(name, _blob(random, _spot(random, bounds), 0.4)) for name in HAZARDS]
    return {"bounds": bounds, "obstacles": [], "regions": regions}


def slotted(random, radius):
    """Walls and hazard strips across the floor, each with one gap of 1 to 15 cm more than a plan needs."""
    left, bottom, right, top = bounds = _bounds(random, radius)
    arena = {"bounds": bounds, "obstacles": [], "regions": []}
    cuts = np.linspace(left, right, len(GOALS) + 1).tolist()
    for goal, start, end in zip(random.permutation(GOALS), cuts, cuts[1:], strict=False):
        centre = _spot(random, [start + 0.6, bottom, end, top], 0.4)
        arena["regions"].append(_region(goal, _blob(random, centre, random.uniform(0.2, 0.5))))
        if start > left:
            solid, y = random.random() < 0.5, random.uniform(bottom + 1, top - 2)
            gap = 2 * (MARGIN + solid * radius) + random.uniform(0.01, 0.15)
            far = start + random.uniform(0.03, 0.6)
            for piece in (
                {"rectangle": [start, bottom - 1, far, y]},
                {"rectangle": [start, y + gap, far, top + 1]},
            ):
                arena["obstacles" if solid else "regions"].append(piece if solid else _region("lava", piece))
    arena["regions"].append(_region("wet", _blob(random, _spot(random, bounds), 0.5)))
    return arena


def building(random, radius):
    """Rooms behind walls, with doors 10 cm wider than the robot on each side, and some furniture."""
    bounds, walls, door = _bounds(random, radius), [], 2 * radius + 0.2
    rooms = _split(random, bounds, 1.2 + 4 * radius, 3.5 + 8 * radius)
    boxes = [shapely.box(*room) for room in rooms]
    for index, one in enumerate(boxes):
        for other in boxes[:index]:
            if (shared := one.intersection(other)).length == 0:
                continue
            (x0, y0, x1, y1), spans = shared.bounds, [(-0.06, shared.length + 0.06)]
            if shared.length > door + 0.6:
                at = random.uniform(0.25, shared.length - door - 0.25)
                spans = [(-0.06, at), (at + door, shared.length + 0.06)]
            for begin, end in spans:
                upright = [x0 - 0.06, y0 + begin, x1 + 0.06, y0 + end]
                walls.append(
                    {"rectangle": upright if x0 == x1 else [x0 + begin, y0 - 0.06, x0 + end, y1 + 0.06]}
                )
    walls += [_blob(random, _spot(random, room, 0.9), random.uniform(0.05, 0.3)) for room in rooms]
    regions = []
    for name, index in zip([*GOALS, *HAZARDS], np.resize(random.permutation(len(rooms)), 6), strict=True):
        whole = len(regions) < len(rooms) and random.random() < 0.5
        patch = _blob(random, _spot(random, rooms[index], 0.6), random.uniform(0.25, 0.6))
        regions.append(_region(name, {"rectangle": rooms[index]} if whole else patch))
    return {"bounds": bounds, "obstacles": walls, "regions": regions}


def mapped(random, radius, map_file):
    """Goals and hazards dropped on the largest drivable part of an occupancy map."""
    arena = {"map": str(Path(map_file).resolve()), "regions": []}
    free = _main_floor(arena, radius + MARGIN)
    for name in [*GOALS, *random.choice(HAZARDS, 5)]:
        size = min(_size(random, name), math.sqrt(free.area) / 10)
        arena["regions"].append(_region(name, _blob(random, _point_in(random, free), size)))
    return arena


def _start(random, arena, radius):
    free = _main_floor(arena, radius + 0.001)
    areas = {shape(region): region["labels"][0] for region in arena["regions"]}
    allowed = free.difference(shapely.union_all([a for a, name in areas.items() if name in HAZARDS]))
    for fence in (area for area, name in areas.items() if name == "fence"):
        allowed = allowed.intersection(fence)
    if random.random() < 1 / 3:
        edges = shapely.union_all([allowed.boundary, *shapely.boundary(list(areas))])
        allowed = allowed.intersection(edges.buffer(0.08, quad_segs=1))
    return (*_point_in(random, allowed if allowed.area > 0.01 else free), random.uniform(-math.pi, math.pi))


_floors = {}


def _main_floor(arena, clearance):
    key = repr((arena.get("map"), arena.get("bounds"), arena.get("obstacles"), clearance))
    if key not in _floors:
        floor = parse_arena({**arena, "regions": []}).floor
        _floors[key] = max(shapely.get_parts(floor.buffer(-clearance)), key=lambda piece: piece.area)
    return _floors[key]


def _point_in(random, area):
    while True:
        points = random.uniform(area.bounds[:2], area.bounds[2:], (200, 2))
        if len(inside := points[shapely.contains_xy(area, *points.T)]):
            return tuple(inside[0].tolist())


def _bounds(random, radius):
    x, y = random.uniform(-12, 2, 2).round(1).tolist()
    width, height = (random.uniform(6, 11, 2) + 10 * radius).round(1).tolist()
    return [x, y, x + width, y + height]


def _spot(random, bounds, inset=0.5):
    inset = min(inset, (bounds[2] - bounds[0]) / 2, (bounds[3] - bounds[1]) / 2) - 1e-9
    return tuple(random.uniform(np.add(bounds[:2], inset), np.subtract(bounds[2:], inset)).tolist())


def _split(random, room, least, most):
    """Cut a rectangle into rooms whose sides lie between those lengths."""
    axis = int(room[3] - room[1] > room[2] - room[0])
    if room[axis + 2] - room[axis] <= most:
        return [room]
    first, second = list(room), list(room)
    first[axis + 2] = second[axis] = round(random.uniform(room[axis] + least, room[axis + 2] - least), 2)
    return _split(random, first, least, most) + _split(random, second, least, most)


def _size(random, name):
    return random.uniform(0.4, 1.6) if name in HAZARDS else math.exp(random.uniform(math.log(0.12), 0))


def _blob(random, centre, size):
    """Return a circle, an upright or turned rectangle, a triangle, an L or a U."""
    (x, y), thin = centre, random.uniform(0.35, 1)
    if (kind := random.integers(6)) == 0:
        return {"circle": [x, y, size]}
    if kind == 1:
        return {"rectangle": [x - size, y - size * thin, x + size, y + size * thin]}
    corners = [
        [(-1, -thin), (1, -thin), (1, thin), (-1, thin)],
        [(-1, -thin), (1.4, 0), (-1, 1)],
        [(-1, -1), (1, -1), (1, -0.1), (-0.1, -0.1), (-0.1, 1), (-1, 1)],
        [(-1, -1), (1, -1), (1, 1), (0.4, 1), (0.4, -0.3), (-0.4, -0.3), (-0.4, 1), (-1, 1)],
    ][kind - 2]
    points = np.array(corners) @ [1, 1j] * size * np.exp(1j * random.uniform(0, math.tau)) + complex(x, y)
    return {"polygon": np.column_stack([points.real, points.imag]).tolist()}


def _polygon(area):
    return {"polygon": shapely.get_coordinates(area.exterior)[:-1].tolist()}


def _region(label, outline):
    return {"labels": [str(label)], **outline}
