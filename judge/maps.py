"""Nav2 occupancy maps, used as floors, region masks and speed masks."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

UNKNOWN_GREY = 205  # map savers write this for unexplored space, whatever the thresholds say


class OccupancyMap:
    """Which cells are free, and which a mask marks. Points are rows of x and y in the world frame."""

    def __init__(self, description: bytes, image: Path, turned: bool) -> None:
        meta = yaml.safe_load(description)
        self._free, self._marked, self._values = (cells[::-1] for cells in _read_cells(meta, image))
        x, y, yaw = meta["origin"]
        self._origin, self._resolution, self._yaw = complex(x, y), meta["resolution"], yaw if turned else 0.0

    def covers(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Say for each point whether it lies in a marked cell. Off the map it does not."""
        return self._look_up(self._marked, points)

    def values(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the value of each point's cell, from 0 to 100. It is 0 if unknown or off the map."""
        return self._look_up(self._values, points)

    def near_solid(self, points: NDArray[np.float64], distance: float) -> NDArray[np.bool_]:
        """Say for each point whether it is off the map, or within `distance` of a cell that is not free."""
        cells = self._in_cells(points)
        reach = distance / self._resolution + 0.5  # the tree holds the cells' centres
        near = np.isfinite(self._solid_cells.query(cells, distance_upper_bound=reach)[0])
        return near | ~self._on_map(cells)

    def _look_up(self, table: NDArray, points: NDArray[np.float64]) -> NDArray:
        cells = np.floor(self._in_cells(points)).astype(int)
        on_map = self._on_map(cells)
        found = np.zeros(len(points), table.dtype)
        found[on_map] = table[tuple(cells[on_map].T)]
        return found

    @cached_property
    def _solid_cells(self) -> KDTree:
        solid = ~self._free
        solid[[0, -1]] = solid[:, [0, -1]] = True  # the map's edge is a wall
        return KDTree(np.argwhere(solid) + 0.5)

    def _in_cells(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return each point as a fractional row and column."""
        local = (points[:, 0] + 1j * points[:, 1] - self._origin) * np.exp(-1j * self._yaw) / self._resolution
        return np.column_stack([local.imag, local.real])

    def _on_map(self, cells: NDArray) -> NDArray[np.bool_]:
        return np.all((cells >= 0) & (cells < self._free.shape), axis=1)


def _read_cells(meta: dict[str, Any], image: Path) -> tuple[NDArray, NDArray, NDArray]:
    """Return which pixels are free, which are marked, and their values. An unknown one is neither."""
    with Image.open(image) as picture:
        if picture.mode.startswith("I"):  # 16 bits
            shades, opaque = np.asarray(picture)[None] / 257, np.True_
        else:  # map_server's releases turn colour into grey in two ways
            colour = picture.convert("RGBA")
            shades = np.stack([np.asarray(colour)[..., :3].mean(axis=2), np.asarray(colour.convert("L"))])
            opaque = np.asarray(colour)[..., 3] == 255
    mode = meta.get("mode", "trinary").lower()
    if mode == "raw":
        value = shades.max(axis=0).round()
        return value == 0, (value >= 1) & (value <= 100), value * (value <= 100)
    grey = shades.max(axis=0) if meta.get("negate") else shades.min(axis=0)
    occupancy = grey / 255 if meta.get("negate") else 1 - grey / 255
    low, high = meta["free_thresh"], meta["occupied_thresh"]
    marked = occupancy >= high
    value = 100.0 * marked
    if mode == "scale":
        value = np.clip(100 * (occupancy - low) / (high - low), 0, 100).round()
        low += (high - low) / 200  # a cost under half a percent rounds to free
        marked |= occupancy > low
    free = opaque & ~marked & (occupancy <= low) & (grey.round() != UNKNOWN_GREY)
    return free, opaque & marked, opaque * value


@dataclass(frozen=True)
class MapFile:
    path: Path
    turned: bool  # whether the yaw of its origin is applied

    def read(self) -> OccupancyMap:
        """Return the map, which is cached until the file or its image changes."""
        description = self.path.read_bytes()
        image = (self.path.parent / Path(yaml.safe_load(description)["image"]).expanduser()).resolve()
        return _cached_map(description, image, self.turned, image.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _cached_map(description: bytes, image: Path, turned: bool, _modified: int) -> OccupancyMap:
    return OccupancyMap(description, image, turned)
