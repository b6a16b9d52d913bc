"""Nav2 map_server files as areas."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
import shapely
from numpy.typing import NDArray
from PIL import Image

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.world.document import Section, read_document
from comp_ltl_ros.world.shapes import Area, Flags, Floats

MAX_CELLS = 50_000_000
MAX_OUTLINE_SIDES = 500_000
UNKNOWN_GREY = 205
UNKNOWN = -1


class MapFile(Section):
    """A map's metadata. Mapping tools add keys of their own, which map_server ignores too."""

    model_config = pydantic.ConfigDict(extra="ignore")

    image: str
    resolution: pydantic.PositiveFloat
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = pydantic.Field(ge=0, le=1)
    free_thresh: float = pydantic.Field(ge=0, le=1)
    mode: Annotated[
        Literal["trinary", "scale", "raw"], pydantic.BeforeValidator(lambda mode: str(mode).lower())
    ] = "trinary"


@dataclass(frozen=True)
class OccupancyMap:
    """Cells as in nav_msgs/OccupancyGrid: 0 free, up to 100 occupied, -1 unknown; row 0 at the bottom."""

    cells: NDArray[np.int8]
    resolution: float
    origin: tuple[float, float, float]

    def free_area(self) -> Area:
        """Return where the robot may drive."""
        return self._area(self.cells == 0)

    def marked_area(self) -> Area:
        """Return what a mask marks: every cell that is not plainly free."""
        return self._area(self.cells != 0)

    def _area(self, chosen: Flags) -> Area:
        padded = np.pad(chosen, 1).view(np.int8)
        sides = np.concatenate([_level_sides(padded), _level_sides(padded.T)[:, :, ::-1]])
        if len(sides) > MAX_OUTLINE_SIDES:
            raise LimitError(
                f"the map's outline has more than the limit of {MAX_OUTLINE_SIDES:,} sides; despeckle it"
            )
        faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(sides)))
        columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
        x, y, yaw = self.origin
        turn = self.resolution * np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
        area = shapely.MultiPolygon(list(faces[chosen[rows, columns]]))
        return shapely.transform(area, lambda points: points @ turn + (x, y))


def read_map(path: Path) -> OccupancyMap:
    """Read a map by map_server's rules, except that its grey for unknown never turns into floor."""
    file = read_document(path).validate(MapFile)
    grey, alpha = _read_image(path.parent / file.image)
    if file.mode == "raw":
        values = np.rint(grey)
        cells = np.where(values <= 100, values, UNKNOWN)
    else:
        occupancy = grey / 255 if file.negate else 1 - grey / 255
        span = max(file.occupied_thresh - file.free_thresh, 1e-9)
        between = np.rint((occupancy - file.free_thresh) / span * 100) if file.mode == "scale" else UNKNOWN
        cells = np.where(occupancy <= file.free_thresh, 0, between)
        cells[occupancy >= file.occupied_thresh] = 100
        cells[alpha < 255] = UNKNOWN
        if file.mode == "trinary":
            cells[(grey == UNKNOWN_GREY) & (cells == 0)] = UNKNOWN
    return OccupancyMap(cells[::-1].astype(np.int8), file.resolution, file.origin)


def _read_image(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each pixel's grey level and opacity, from 0 to 255."""
    too_large = LimitError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_CELLS:
                raise too_large
            if image.mode.startswith("I"):  # 16 bits, which a conversion would clip
                return np.asarray(image) / 257, np.full((image.height, image.width), 255, np.uint8)
            pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"cannot read the map image {path}: {getattr(error, 'strerror', 0) or error}"
        ) from None
    return (pixels[..., 0].astype(np.uint16) + pixels[..., 1] + pixels[..., 2]) / 3, pixels[..., 3]


def _level_sides(padded: NDArray[np.int8]) -> Floats:
    """Return the longest straight runs of cell edges along the rows, as (side, end, xy) in cells."""
    edges = np.diff(padded, axis=0)
    rows, columns = np.nonzero(np.diff(edges, axis=1))
    starts = np.flatnonzero(edges[rows, columns + 1])
    corners = np.stack([columns, rows], axis=1).astype(float)
    return np.stack([corners[starts], corners[starts + 1]], axis=1)
