"""Arena files: where the regions are, and what is solid. The files are taken to be valid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import yaml
from numpy.typing import NDArray

from judge.maps import MapFile
from judge.trace import Trace


@dataclass(frozen=True)
class Region:
    name: str  # its labels joined by "+", if the file gives it no name
    propositions: frozenset[str]
    area: shapely.Geometry | MapFile  # a shape, or the map file of a mask
    dwell: float

    def contains(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        if isinstance(self.area, MapFile):
            return self.area.read().covers(points)
        return shapely.intersects_xy(self.area, *points.T)


@dataclass(frozen=True)
class Arena:
    regions: tuple[Region, ...]
    events: tuple[str, ...]
    solids: tuple[shapely.Geometry, ...]
    map_file: MapFile | None

    @property
    def propositions(self) -> frozenset[str]:
        return frozenset(self.events).union(*(region.propositions for region in self.regions))

    def comes_within(self, trace: Trace, distance: float) -> bool:
        """Say whether the robot's centre ever comes within `distance` of anything solid."""
        if self.map_file and self.map_file.read().comes_within(trace.resampled().points, distance):
            return True
        points = trace.points
        path = shapely.linestrings(points) if np.any(points != points[0]) else shapely.points(points[0])
        return bool(shapely.dwithin(np.array(self.solids, object), path, distance).any())


def read_arena(path: str | Path) -> Arena:
    """Read an arena file. The result is cached until the file's text changes."""
    path = Path(path)
    return _parse_arena(path.read_text(), path.parent.resolve())


@lru_cache(maxsize=64)
def _parse_arena(text: str, folder: Path) -> Arena:
    content = yaml.safe_load(text)
    if not isinstance(content, dict) or not content.keys() & {"bounds", "map"}:
        raise ValueError("an arena file needs `bounds` or `map`")
    solids = [_shape(entry) for entry in content.get("obstacles", [])]
    if "bounds" in content:
        floor = shapely.box(*content["bounds"])
        solids.append(floor.buffer(1000, join_style="mitre").difference(floor))
    shapely.prepare(solids)

    def map_file(name: str) -> MapFile:
        turned = str(content.get("map_yaw")).lower() != "ignore"
        return MapFile(folder / Path(name).expanduser(), turned)

    return Arena(
        regions=tuple(_region(entry, map_file) for entry in content.get("regions", [])),
        events=tuple(content.get("events", [])),
        solids=tuple(solids),
        map_file=map_file(content["map"]) if "map" in content else None,
    )


def _region(entry: dict[str, Any], map_file: Callable[[str], MapFile]) -> Region:
    labels = entry.get("labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    return Region(
        name=entry.get("name", "+".join(labels)),
        propositions=frozenset([*labels, entry["name"]] if "name" in entry else labels),
        area=map_file(entry["mask"]) if "mask" in entry else _shape(entry),
        dwell=entry.get("dwell", 0.0),
    )


def _shape(entry: dict[str, Any]) -> shapely.Geometry:
    if "circle" in entry:
        x, y, radius = entry["circle"]
        return shapely.Point(x, y).buffer(radius, quad_segs=64)
    if "rectangle" in entry:
        return shapely.box(*entry["rectangle"])
    if "polygon" in entry:
        return shapely.Polygon(entry["polygon"])
    raise ValueError(f"the judge needs a circle, a rectangle or a polygon in {entry}")
