"""Nav2 occupancy maps, used as floors and as region masks."""

from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

UNKNOWN_GREY = 205  # map savers write this for unexplored space, whatever the thresholds say


class OccupancyMap:
    """Which cells are free. Points are rows of x and y in the world frame."""

    def __init__(self, description: str, image: Path) -> None:
        meta = yaml.safe_load(description)
        with Image.open(image) as picture:
            grey = np.asarray(picture.convert("RGB")).mean(axis=2)[::-1]
        occupancy = grey / 255 if meta.get("negate") else 1 - grey / 255
        self._free = (occupancy <= meta["free_thresh"]) & (grey != UNKNOWN_GREY)
        x, y, self._yaw = meta["origin"]
        self._origin, self._resolution = complex(x, y), meta["resolution"]

    def covers(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Say for each point whether it lies in a cell that is not free. Off the map it does not."""
        cells = np.floor(self._in_cells(points)).astype(int)
        on_map = self._on_map(cells)
        covered = np.zeros(len(points), bool)
        covered[on_map] = ~self._free[tuple(cells[on_map].T)]
        return covered

    def comes_within(self, points: NDArray[np.float64], distance: float) -> bool:
        """Say whether any point is off the map, or nearer than `distance` to a cell that is not free."""
        cells = self._in_cells(points)
        if not self._on_map(cells).all():
            return True
        reach = distance / self._resolution + 0.5  # the tree holds the cells' centres
        return bool(np.isfinite(self._solid_cells.query(cells, distance_upper_bound=reach)[0]).any())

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


def read_map(path: Path) -> OccupancyMap:
    """Read a map file. The result is cached until that file or its image changes."""
    description = path.read_text()
    image = (path.parent / yaml.safe_load(description)["image"]).resolve()
    return _cached_map(description, image, image.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _cached_map(description: str, image: Path, _modified: int) -> OccupancyMap:
    return OccupancyMap(description, image)
