"""Random sites that offer work, and missions on them. Nothing here comes from the package.

Every corner lies on a lattice that is wider than the robot, so that no verdict turns on a centimetre.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from PIL import Image

from benchmarks.oracle import shape
from judge import Closing, Terms

LATTICE = 0.8  # metres
WARDS = ("ward_a", "ward_b", "ward_c")
STATIONS = ("store", *WARDS, "dock", "button")
MASKED = "ramp"  # the region that `write_site` turns into a speed mask
LAPS = 2

# In these, a, b and c are the wards in some order.
ERRANDS = (
    "F(deliver & {a})",
    "F(deliver & {a}) & F(deliver & {b})",
    "F(deliver & {a}) & F(deliver & {b}) & F(deliver & {c})",
    "F(deliver & {a} & F(deliver & {b}))",
    "F(deliver & ({a} | {b})) & F {c}",
    "F(deliver & {a}) & FG(dock & !cargo)",
    "F(load & F({a} & F deliver)) & G({b} -> !cargo)",
    "(!{a} U (deliver & {b})) & F {a}",
    "F load & G(load -> F(deliver & {a}))",
    "F({a} & F({b} & F {a}))",
    "F {a} & F {b} & F(dock & cargo)",
    "F(open_door & F(deliver & {a}))",
)
PATROLS = (
    "GF load & GF(deliver & {a})",
    "GF load & GF(deliver & {a}) & GF(deliver & {b})",
    "GF load & GF deliver & GF {a}",
)
DUTIES = ("F(deliver & {b})", "F {c}", "F(load & F {a})")
WISHES = ("F {c}", "F(deliver & {c})", "G !lobby", "G !door", "FG dock", "!{a} U {b}")
LAP_WISHES = ("GF {c}", "GF dock")


class Failure(NamedTuple):
    """An action fails its first few times wherever a label holds."""

    action: str
    label: str
    times: float  # infinite for one that never works


@dataclass(frozen=True)
class Mission:
    """What is asked and what goes wrong. Both Spot and the package read its formulas. It may have no plan."""

    formula: str
    start: tuple[float, float, float]
    laps: int | None = None  # of a patrol
    within: tuple[tuple[float, str], ...] = ()
    prefer: tuple[tuple[float, str], ...] = ()
    range: float | None = None
    battery: float = 1.0
    closings: tuple[Closing, ...] = ()
    failures: tuple[Failure, ...] = ()

    def terms(self, given_up=(), *, heading=True, succeeded=True):
        """Return what the judge must know."""
        return Terms(
            within=self.within,
            wishes=[formula for _, formula in self.prefer],
            given_up=given_up,
            closings=self.closings,
            range=self.range,
            battery=self.battery,
            heading=heading,
            succeeded=succeeded,
        )

    def server(self):
        """Return a function of an action's name and the labels there, which says whether it succeeds."""
        left = {failure: failure.times for failure in self.failures}

        def perform(name, labels):
            failing = [one for one in left if one.action == name and one.label in labels and left[one] > 0]
            for failure in failing:
                left[failure] -= 1
            return not failing

        return perform


def random_site(random):
    """Return an arena's content: two halls joined by a door and a passage, with stations and zones."""
    columns, rows = int(random.integers(8, 11)), int(random.integers(6, 8))
    wall, (door, passage) = int(random.integers(3, columns - 3)), random.choice(rows, 2, replace=False)
    taken = np.zeros((columns, rows), bool)
    taken[wall] = True

    def block(largest, *, alone):
        """Return a rectangle of lattice squares, if need be off the wall and all such others."""
        while True:
            width, height = random.integers(1, largest + 1, 2)
            x, y = random.integers(columns - width + 1), random.integers(rows - height + 1)
            if not (alone and taken[x : x + width, y : y + height].any()):
                taken[x : x + width, y : y + height] |= alone
                return _rectangle(x, y, width, height)

    def heading():
        return round(float(random.choice([0, 0, 2, 2, 1, -1, 0.5, -1.5])) * math.pi / 2, 6)

    obstacles = [_rectangle(wall, y, 1, 1) for y in range(rows) if y not in (door, passage)]
    obstacles += [block(1, alone=True) for _ in range(random.integers(3))]
    regions = [_station(random, name, block(2, alone=True)) for name in STATIONS]
    regions += [
        {"name": "door", **_rectangle(wall, door, 1, 1)},
        {"name": "passage", **_rectangle(wall, passage, 1, 1)},
        {"name": "keepout", **block(2, alone=True)},
        {"name": "lobby", **block(4, alone=False)},
        {"name": "lane", **block(3, alone=False), "one_way": heading()},
        {"name": MASKED, **block(3, alone=False), "max_speed": float(random.choice([0.4, 0.5, 0.75]))},
    ]
    named = {region["name"]: region for region in regions}
    for name, key, value, share in (
        ("passage", "one_way", float(random.choice([0, round(math.pi, 6)])), 0.7),
        ("lobby", "max_speed", round(random.uniform(0.3, 0.8), 2), 0.6),
        ("lobby", "cost", round(random.uniform(1.2, 4), 1), 0.6),
    ):
        if random.random() < share:
            named[name][key] = value
    rules = [("G !keepout", 0.8), ("G(door -> door_open)", 0.7), ("G(dock -> !cargo)", 0.1)]
    room = int(random.integers(1, 4))
    seconds = random.choice([0, 0.5, 1, 2], 4).tolist()
    return {
        "bounds": _rectangle(0, 0, columns, rows)["rectangle"],
        "obstacles": obstacles,
        "regions": regions,
        "rules": [rule for rule, share in rules if random.random() < share],
        "counters": {
            "cargo": {"start": int(random.random() < 0.2), "max": room},
            "door_open": {"max": 1, "shared": True},
        },
        "actions": {
            "load": {"at": "store", "changes": {"cargo": 1}, "seconds": seconds[0]},
            "deliver": {"at": "ward", "changes": {"cargo": -1}, "seconds": seconds[1]},
            "open_door": {
                "at": "button",
                "needs": str(random.choice(["!door_open", "!door_open", "!cargo"])),
                "changes": {"door_open": 1},
                "seconds": seconds[2],
            },
            "charge": {"at": "dock", "recharge": True, "seconds": 1 + seconds[3]},
        },
    }


def write_site(site, path):
    """Write an arena file, with the ramp as a speed mask for a robot of 1 m/s. Return its path."""
    path, ramp = Path(path), next(region for region in site["regions"] if region["name"] == MASKED)
    left, bottom, right, top = ramp["rectangle"]
    size = round((top - bottom) / 0.1), round((right - left) / 0.1)
    image, mask = (path.with_name(f"{path.stem}_speed{suffix}") for suffix in (".png", ".yaml"))
    Image.fromarray(np.full(size, round(255 * ramp["max_speed"]), np.uint8)).save(image)
    description = {"image": image.name, "mode": "scale", "resolution": 0.1, "origin": [left, bottom, 0]}
    mask.write_text(yaml.safe_dump(description | {"negate": 0, "free_thresh": 0, "occupied_thresh": 1}))
    regions = [region for region in site["regions"] if region is not ramp]
    path.write_text(yaml.safe_dump(site | {"regions": regions, "speed_mask": mask.name}))
    return path


def random_request(random, site, *, patrols=0.15):
    """Return a mission with wishes and deadlines, in which nothing goes wrong."""
    wards = dict(zip("abc", random.permutation(WARDS).tolist(), strict=True))

    def pick(patterns, count=1):
        return [pattern.format(**wards) for pattern in random.choice(patterns, count, replace=False).tolist()]

    def priced(wishes):
        return tuple((round(random.uniform(0.5, 8), 1), wish) for wish in wishes)

    start, wishes = _start(random, site), random.choice(3, p=[0.55, 0.3, 0.15])
    if random.random() < patrols:
        return Mission(*pick(PATROLS), start, LAPS, prefer=priced(pick(LAP_WISHES, wishes)))
    duties = pick(DUTIES, random.choice(3, p=[0.65, 0.3, 0.05]))
    within = tuple((round(random.uniform(4, 40), 1), duty) for duty in duties)
    return Mission(*pick(ERRANDS), start, within=within, prefer=priced(pick(WISHES, wishes)))


def random_mission(random, site):
    """Return a request that may also have a small battery, closings on the way and actions that fail."""
    mission = random_request(random, site)
    if random.random() < 0.35:
        mission = replace(
            mission, range=round(random.uniform(18, 45)), battery=round(random.uniform(0.3, 1), 2)
        )
    if random.random() < 0.35:
        time = round(random.uniform(0.5, 12), 1)
        if random.random() < 0.5:
            closing = Closing(time, str(random.choice(["lobby", "lane", "door", "passage", "ward_c"])))
        else:
            corner = (random.integers(round(side / LATTICE) - 1) for side in site["bounds"][2:])
            closing = Closing(time, "spill", _rectangle(*corner, *random.integers(1, 3, 2)))
        mission = replace(mission, closings=(closing,))
    if random.random() < 0.35:
        places = [("load", "store"), ("open_door", "button"), ("charge", "dock")]
        action, label = random.choice([*places, *(("deliver", ward) for ward in WARDS)]).tolist()
        failure = Failure(action, label, float(random.choice([1, 1, math.inf])))
        mission = replace(mission, failures=(failure,))
    return mission


def _rectangle(x, y, width, height):
    return {"rectangle": [round(LATTICE * float(value), 1) for value in (x, y, x + width, y + height)]}


def _station(random, name, outline):
    region = {"name": name, **({"labels": ["ward"]} if name in WARDS else {}), **outline}
    if random.random() < 0.6 or name == "store":
        region["stop"] = _point_in(random, outline["rectangle"])
        if random.random() < 0.7:
            region["stop"].append(round(random.uniform(-math.pi, math.pi), 2))
    if random.random() < 0.1:
        region["dwell"] = 1.0
    return region


def _point_in(random, rectangle):
    """Return a point near the middle of one of a rectangle's lattice squares."""
    low, high = np.reshape(rectangle, (2, 2))
    square = random.integers(np.round((high - low) / LATTICE).astype(int))
    return (low + LATTICE * (square + 0.5) + random.uniform(-0.08, 0.08, 2)).round(2).tolist()


def _start(random, site):
    """Return a pose anywhere on the floor, which may be in breach of a rule."""
    while True:
        point = _point_in(random, site["bounds"])
        if not any(
            shape(obstacle).intersects(shape({"circle": [*point, 0.1]})) for obstacle in site["obstacles"]
        ):
            return (*point, round(random.uniform(-math.pi, math.pi), 2))
