"""Arenas: a floor with obstacles and labelled regions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from comp_ltl_ros.errors import Code, InputError, LimitError
from comp_ltl_ros.files import user_path
from comp_ltl_ros.logic.formula import Formula, negation, proposition
from comp_ltl_ros.world.arena_file import ArenaFile, RegionEntry, ShapeEntry
from comp_ltl_ros.world.document import YAML_SUFFIXES, Document, Place, is_image, read_document
from comp_ltl_ros.world.shapes import Area, circle, rectangle, simple_polygon
from comp_ltl_ros.world.work import Action, Counter, Stop
from comp_ltl_ros.world.work_file import read_work

if TYPE_CHECKING:  # Pillow is slow to import, so only an arena with a map or mask does
    from comp_ltl_ros.world.occupancy import OccupancyMap

EXAMPLES = Path(__file__).parent.parent / "examples"
MAX_SHAPES = 5_000
MAX_VERTICES = 500_000
MAX_SIDE = 10_000  # metres
MAX_YAW_SHIFT = 0.01  # metres; a yaw that moves no cell farther is the same applied or ignored

Pose = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Region:
    """An area in which its name and its labels are true."""

    name: str | None
    labels: tuple[str, ...]
    area: Area
    dwell: float = 0.0  # seconds to stay on each visit
    cost_mask: "OccupancyMap | None" = None  # its mask, if some of that is only a cost in Nav2
    stop: Stop | None = None
    one_way: float | None = None  # the yaw that no travel here goes against
    max_speed: float | None = None
    cost: float = 1.0  # how many metres one metre here counts as

    @property
    def propositions(self) -> frozenset[str]:
        return frozenset(self.labels if self.name is None else (self.name, *self.labels))

    @property
    def title(self) -> str:
        """What to call the region in a message or a plot."""
        return self.name or " ".join(self.labels)


@dataclass(frozen=True, eq=False)
class Arena:
    """What an arena file describes. `floor` is all that is free of walls and obstacles."""

    bounds: tuple[float, float, float, float]
    floor: Area
    obstacles: tuple[Area, ...]
    regions: tuple[Region, ...]
    events: tuple[str, ...]
    start: Pose | None
    frame: str
    yaw_doubt: str = ""  # what to settle before a real robot drives, if a map is turned and `map_yaw` unset
    warnings: tuple[str, ...] = ()  # where a map or mask may not mean what its author thinks
    rules: tuple[Formula, ...] = ()
    counters: tuple[Counter, ...] = ()
    actions: tuple[Action, ...] = ()
    speed_mask: tuple[tuple[Area, float], ...] = ()  # areas, each with the share of the top speed allowed

    @cached_property
    def propositions(self) -> frozenset[str]:
        """Every name that a formula may use."""
        counters, actions = [c.name for c in self.counters], [action.name for action in self.actions]
        return self.labels.union(self.events, counters, actions)

    @cached_property
    def labels(self) -> frozenset[str]:
        """The names and labels of the regions."""
        return frozenset[str]().union(*(region.propositions for region in self.regions))

    @cached_property
    def digest(self) -> str:
        """A short text that differs between arenas that differ in anything but their start."""
        meanings = [(sorted(region.propositions), float(region.dwell)) for region in self.regions]
        hashed = hashlib.sha256(repr((self.frame, sorted(self.events), meanings)).encode())
        driving = [(region.stop, region.one_way, region.max_speed, region.cost) for region in self.regions]
        work = [*self.rules, *self.counters, *self.actions, *(share for _, share in self.speed_mask)]
        work += [(number, keys) for number, keys in enumerate(driving) if keys != (None, None, None, 1)]
        hashed.update("".join(map(repr, work)).encode())
        areas = [
            self.floor,
            *(region.area for region in self.regions),
            *(area for area, _ in self.speed_mask),
        ]
        for area in shapely.normalize(areas):
            # Rounded to 0.1 mm, since two computers may differ in the last bits.
            corners = np.round(shapely.get_coordinates(area) * 1e4).astype("<i8")
            hashed.update(len(corners).to_bytes(8) + corners.tobytes())
        return hashed.hexdigest()[:16]

    def start_pose(self, given: Sequence[float] | None = None) -> Pose:
        """Return the pose at which a simulated or planned mission begins: `given`, or else the file's."""
        if given is None and self.start is None:
            raise InputError("the arena has no start; add `start: [x, y]` or pass --start X Y")
        x, y, yaw, *_ = (*(given or self.start or ()), self.start[2] if self.start else 0.0)
        if not shapely.contains_xy(self.floor, x, y):
            left, bottom, right, top = self.bounds
            within = left < x < right and bottom < y < top
            cause = "inside a wall or obstacle" if within else f"outside the arena, {self.extent}"
            raise InputError(f"the start ({x:g}, {y:g}) is {cause}")
        return x, y, yaw

    @property
    def extent(self) -> str:
        return "which spans x from {0:g} to {2:g} m and y from {1:g} to {3:g} m".format(*self.bounds)


def load_arena(source: str | Path) -> Arena:
    """Read an arena file, or the shipped example of that name."""
    examples = {path.stem: path for path in EXAMPLES.glob("*.yaml")}
    path = user_path(source)
    path = path if path.is_file() else examples.get(str(source), path)
    if not path.exists():
        raise InputError(f"there is no arena file {source}; the examples are {', '.join(sorted(examples))}")
    if is_image(path):
        from comp_ltl_ros.world.occupancy import how_to_use_image

        remedy = how_to_use_image(path, "map", Path())
        raise InputError(f"{source} is an image, not an arena file; make an arena file, and there {remedy}")
    return _build(read_document(path))


def parse_arena(content: dict[str, Any], folder: Path = Path()) -> Arena:
    """Build an arena from what its file would hold. Maps and masks are looked up in `folder`."""
    return _build(Document(content, "arena", folder=Path(folder)))


def with_closing(arena: Arena, name: str, area: Area | None = None) -> Arena:
    """Return the arena with a rule that keeps robots out of a region. With an area, that region is new."""
    if area is None and name not in arena.labels:
        raise InputError(
            f"the arena has no region {name}; give a shape to close a new one", Code.UNKNOWN_NAME
        )
    if area is not None and name in arena.propositions:
        raise InputError(f"{name} is already a name in the arena; close it with no shape, or choose another")
    regions = arena.regions if area is None else (*arena.regions, Region(name, (), area))
    return replace(arena, regions=regions, rules=(*arena.rules, Formula("G", (negation(proposition(name)),))))


class _Maps:
    """Reads an arena's map and masks, and notes where other tools would read them differently."""

    def __init__(self, document: Document, file: ArenaFile) -> None:
        self._document, self._yaw = document, file.map_yaw
        self.yaw_doubt = ""
        self.warnings: list[str] = []
        self.cost_masks: dict[str | None, OccupancyMap] = {}

    def read(self, place: Place, name: str) -> "OccupancyMap":
        from comp_ltl_ros.world.occupancy import how_to_use_image, read_map

        path = self._document.find_file(place, name, YAML_SUFFIXES)
        if is_image(path):
            remedy = how_to_use_image(path, str(place[-1]), self._document.folder)
            raise self._document.error(place, f"{name} is an image, not a map file; {remedy}")
        grid = read_map(path, apply_yaw=self._yaw != "ignore")
        if self._yaw is None and not self.yaw_doubt and grid.yaw_shift > MAX_YAW_SHIFT:
            self.yaw_doubt = (
                f"the origin in {name} has a yaw of {grid.origin[2]:g} rad, which RViz applies and AMCL and "
                f"Nav2's costmaps ignore, so they differ by up to {grid.yaw_shift:.2f} m; add "
                "`map_yaw: ignore` to the arena if AMCL localises the robot, or else `map_yaw: apply`"
            )
        return grid

    def mask_area(self, place: Place, name: str) -> Area:
        mask = self.read(place, name)
        if mask.has_costs:
            self.cost_masks[name] = mask
            self.warnings.append(f"the light grey in {name}, only a cost in Nav2, counts in full here")
        if mask.unread_paint:
            self.warnings.append(
                f"{mask.unread_paint * mask.resolution**2:.2g} square metres of {name} lie between its "
                "thresholds, so they are unknown and no part of the mask; to include them, set `mode: scale`"
            )
        if (area := mask.marked_area()).is_empty:
            self.warnings.append(f"{name} marks no cell; paint the zone opaque black, or check `negate`")
        return area

    def speed_shares(self, name: str | None) -> tuple[tuple[Area, float], ...]:
        if name is None:
            return ()
        mask = self.read(("speed_mask",), name)
        if not mask.has_costs:
            cause = f"{name} limits no speed; paint the zones grey, and set `mode: scale` in it"
            raise self._document.error(("speed_mask",), cause)
        return tuple(mask.speed_shares())


def _build(document: Document) -> Arena:
    file = document.validate(ArenaFile)
    if len(file.obstacles) + len(file.regions) > MAX_SHAPES:
        raise LimitError(f"{document.name} has more than the limit of {MAX_SHAPES:,} regions and obstacles")
    _check_names(document, file)
    maps, vertices = _Maps(document, file), 0

    def area(entry: ShapeEntry, place: Place) -> Area:
        nonlocal vertices
        try:
            shape = _shape_area(entry) if entry.mask is None else maps.mask_area((*place, "mask"), entry.mask)
        except ValueError as error:
            raise document.error(place, str(error)) from None
        vertices += shapely.get_num_coordinates(shape)
        if vertices > MAX_VERTICES:
            raise LimitError(f"{document.name} has more than the limit of {MAX_VERTICES:,} vertices")
        return shape

    obstacles = tuple(area(entry, ("obstacles", index)) for index, entry in enumerate(file.obstacles))
    regions = tuple(
        _region(entry, area(entry, ("regions", index)), maps) for index, entry in enumerate(file.regions)
    )
    ground = _ground(document, file, maps)
    floor = ground.difference(shapely.union_all(obstacles)) if obstacles else ground
    start = None if file.start is None else (file.start[0], file.start[1], (*file.start, 0.0)[2])
    _check_stops(document, regions, floor)
    speed_mask = maps.speed_shares(file.speed_mask)
    events, warnings = tuple(dict.fromkeys(file.events)), tuple(dict.fromkeys(maps.warnings))
    arena = Arena(
        ground.bounds, floor, obstacles, regions, events, start, file.frame, maps.yaw_doubt, warnings
    )
    rules, counters, actions = read_work(document, file, arena.labels)
    arena = replace(arena, rules=rules, counters=counters, actions=actions, speed_mask=speed_mask)
    if start is not None:
        try:
            arena.start_pose()
        except InputError as error:
            doubt = f"; note that {maps.yaw_doubt}" if maps.yaw_doubt else ""
            raise document.error(("start",), f"{error}{doubt}") from None
    return arena


def _region(entry: RegionEntry, area: Area, maps: _Maps) -> Region:
    labels, stop = tuple(dict.fromkeys(entry.labels)), Stop(*entry.stop) if entry.stop else None
    cost_mask = maps.cost_masks.get(entry.mask)
    return Region(
        entry.name, labels, area, entry.dwell, cost_mask, stop, entry.one_way, entry.max_speed, entry.cost
    )


def _check_stops(document: Document, regions: Sequence[Region], floor: Area) -> None:
    for index, region in enumerate(regions):
        for area, fault in ((region.area, f"outside {region.title}"), (floor, "not on the free floor")):
            if (stop := region.stop) and not shapely.contains_xy(area, stop.x, stop.y):
                raise document.error(("regions", index, "stop"), f"({stop.x:g}, {stop.y:g}) is {fault}")


def _shape_area(entry: ShapeEntry) -> Area:
    """Return an entry's area, or raise ValueError with what is wrong with it."""
    if entry.rectangle is not None:
        return rectangle(entry.rectangle)
    if entry.circle is not None:
        return circle(*entry.circle)
    return simple_polygon(entry.polygon or [])


def _ground(document: Document, file: ArenaFile, maps: _Maps) -> Area:
    """Return what lies within the bounds and is free in the map."""
    limits = []
    if file.bounds is not None:
        try:
            limits.append(rectangle(file.bounds))
        except ValueError as error:
            raise document.error(("bounds",), str(error)) from None
    if file.map is not None:
        limits.append(maps.read(("map",), file.map).free_area())
    ground = limits[0] if len(limits) == 1 else shapely.intersection(*limits)
    if ground.area == 0:
        raise document.error(("map",), "no cell is free floor; check `negate`, `free_thresh` and `bounds`")
    left, bottom, right, top = ground.bounds
    if max(right - left, top - bottom) > MAX_SIDE:
        raise LimitError(f"{document.name} is wider than the limit of {MAX_SIDE:,} m; lengths are in metres")
    return ground


def _check_names(document: Document, file: ArenaFile) -> None:
    names: set[str] = set()
    for index, region in enumerate(file.regions):
        if region.name in names:
            cause = f"two regions are named {region.name}; use a label for what several regions share"
            raise document.error(("regions", index, "name"), cause)
        names.update([region.name] if region.name else [])
    taken = names.union(*(region.labels for region in file.regions))
    for index, event in enumerate(file.events):
        if event in taken:
            raise document.error(("events", index), f"{event} is already the name or label of a region")
