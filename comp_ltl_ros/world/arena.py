"""Arenas: a floor with obstacles and labelled regions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.world.arena_file import ArenaFile, ShapeEntry
from comp_ltl_ros.world.document import Document, Place, read_document
from comp_ltl_ros.world.shapes import Area, circle, rectangle, simple_polygon

EXAMPLES = Path(__file__).parent.parent / "examples"
MAX_SHAPES = 5_000
MAX_VERTICES = 500_000
MAX_SIDE = 10_000  # metres

Pose = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Region:
    """An area in which its name and its labels are true."""

    name: str | None
    labels: tuple[str, ...]
    area: Area
    dwell: float = 0.0  # seconds to stay on each visit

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

    @cached_property
    def propositions(self) -> frozenset[str]:
        """Every name that a formula may use, events included."""
        return frozenset(self.events).union(*(region.propositions for region in self.regions))

    @cached_property
    def digest(self) -> str:
        """A short text that differs between arenas that differ in anything but their start."""
        meanings = [(sorted(region.propositions), float(region.dwell)) for region in self.regions]
        hashed = hashlib.sha256(repr((self.frame, sorted(self.events), meanings)).encode())
        for area in shapely.normalize([self.floor, *(region.area for region in self.regions)]):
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
    path = Path(source) if Path(source).is_file() else examples.get(str(source), Path(source))
    if not path.exists():
        raise InputError(f"there is no arena file {source}; the examples are {', '.join(sorted(examples))}")
    return _build(read_document(path), path.parent)


def parse_arena(content: dict[str, Any], folder: Path = Path()) -> Arena:
    """Build an arena from what its file would hold. Maps and masks are looked up in `folder`."""
    return _build(Document(content, "arena"), folder)


def _build(document: Document, folder: Path) -> Arena:
    file = document.validate(ArenaFile)
    if len(file.obstacles) + len(file.regions) > MAX_SHAPES:
        raise LimitError(f"{document.name} has more than the limit of {MAX_SHAPES:,} regions and obstacles")
    _check_names(document, file)
    vertices = 0

    def area(entry: ShapeEntry, place: Place) -> Area:
        nonlocal vertices
        try:
            shape = _shape_area(entry, folder)
        except ValueError as error:
            raise document.error(place, str(error)) from None
        vertices += shapely.get_num_coordinates(shape)
        if vertices > MAX_VERTICES:
            raise LimitError(f"{document.name} has more than the limit of {MAX_VERTICES:,} vertices")
        return shape

    obstacles = tuple(area(entry, ("obstacles", index)) for index, entry in enumerate(file.obstacles))
    regions = tuple(
        Region(entry.name, tuple(dict.fromkeys(entry.labels)), area(entry, ("regions", index)), entry.dwell)
        for index, entry in enumerate(file.regions)
    )
    ground = _ground(document, file, folder)
    floor = ground.difference(shapely.union_all(obstacles)) if obstacles else ground
    start = None if file.start is None else (file.start[0], file.start[1], (*file.start, 0.0)[2])
    arena = Arena(
        ground.bounds, floor, obstacles, regions, tuple(dict.fromkeys(file.events)), start, file.frame
    )
    if start is not None:
        try:
            arena.start_pose()
        except InputError as error:
            raise document.error(("start",), str(error)) from None
    return arena


def _shape_area(entry: ShapeEntry, folder: Path) -> Area:
    """Return an entry's area, or raise ValueError with what is wrong with it."""
    if entry.rectangle is not None:
        return rectangle(entry.rectangle)
    if entry.circle is not None:
        return circle(*entry.circle)
    if entry.mask is not None:
        from comp_ltl_ros.world.occupancy import read_map  # Pillow is slow to import

        return read_map(folder / entry.mask).marked_area()
    return simple_polygon(entry.polygon or [])


def _ground(document: Document, file: ArenaFile, folder: Path) -> Area:
    """Return what lies within the bounds and is free in the map."""
    limits = []
    if file.bounds is not None:
        try:
            limits.append(rectangle(file.bounds))
        except ValueError as error:
            raise document.error(("bounds",), str(error)) from None
    if file.map is not None:
        from comp_ltl_ros.world.occupancy import read_map  # Pillow is slow to import

        limits.append(read_map(folder / file.map).free_area())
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
