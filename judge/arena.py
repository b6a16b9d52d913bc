"""Arena files: the regions, what is solid, the actions and the rules. The files are taken to be valid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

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
    stop: tuple[float, ...] = ()  # x, y and perhaps a yaw
    one_way: float | None = None
    max_speed: float = np.inf

    def contains(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        if isinstance(self.area, MapFile):
            return self.area.read().covers(points)
        return shapely.intersects_xy(self.area, *points.T)


class Counter(NamedTuple):
    name: str
    start: int
    max: int


class Action(NamedTuple):
    condition: str  # `at` and `needs`
    changes: dict[str, int]
    seconds: float
    recharge: bool


@dataclass(frozen=True)
class Arena:
    regions: tuple[Region, ...]
    events: tuple[str, ...]
    solids: tuple[shapely.Geometry, ...]
    map_file: MapFile | None
    rules: tuple[str, ...]
    counters: tuple[Counter, ...]
    actions: dict[str, Action]
    speed_mask: MapFile | None

    @property
    def propositions(self) -> frozenset[str]:
        names = frozenset([*self.events, *self.actions, *(counter.name for counter in self.counters)])
        return names.union(*(region.propositions for region in self.regions))

    def inside(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return a row for each point, which says for each region whether it holds the point."""
        columns = [region.contains(points) for region in self.regions]
        return np.array(columns, bool).reshape(len(columns), len(points)).T

    def clear_of_solids(self, points: NDArray[np.float64], distance: float) -> NDArray[np.bool_]:
        clear = ~self.map_file.read().near_solid(points, distance) if self.map_file else np.True_
        near = shapely.dwithin(np.array(self.solids, object)[:, None], shapely.points(points), distance)
        return clear & ~near.any(axis=0)

    def comes_within(self, trace: Trace, distance: float) -> bool:
        """Say whether the robot's centre ever comes within `distance` of anything solid."""
        if self.map_file and self.map_file.read().near_solid(trace.resampled().points, distance).any():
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
    solids = [read_shape(entry) for entry in content.get("obstacles", [])]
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
        rules=tuple(_as_list(content.get("rules", []))),
        counters=tuple(
            Counter(name, entry.get("start", 0), entry["max"])
            for name, entry in content.get("counters", {}).items()
        ),
        actions={name: _action(entry) for name, entry in content.get("actions", {}).items()},
        speed_mask=map_file(content["speed_mask"]) if "speed_mask" in content else None,
    )


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _action(entry: dict[str, Any]) -> Action:
    return Action(
        condition=f"({entry.get('at', 'true')}) & ({entry.get('needs', 'true')})",
        changes=entry.get("changes", {}),
        seconds=entry.get("seconds", 0.0),
        recharge=entry.get("recharge", False),
    )


def _region(entry: dict[str, Any], map_file: Callable[[str], MapFile]) -> Region:
    labels = _as_list(entry.get("labels", []))
    return Region(
        name=entry.get("name", "+".join(labels)),
        propositions=frozenset([*labels, entry["name"]] if "name" in entry else labels),
        area=map_file(entry["mask"]) if "mask" in entry else read_shape(entry),
        dwell=entry.get("dwell", 0.0),
        stop=tuple(entry.get("stop", ())),
        one_way=entry.get("one_way"),
        max_speed=entry.get("max_speed", np.inf),
    )


def read_shape(entry: dict[str, Any]) -> shapely.Geometry:
    if "circle" in entry:
        x, y, radius = entry["circle"]
        return shapely.Point(x, y).buffer(radius, quad_segs=64)
    if "rectangle" in entry:
        return shapely.box(*entry["rectangle"])
    if "polygon" in entry:
        return shapely.Polygon(entry["polygon"])
    raise ValueError(f"the judge needs a circle, a rectangle or a polygon in {entry}")
