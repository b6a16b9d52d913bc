"""Nav2 map_server files as areas."""

import contextlib
import math
import os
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
from comp_ltl_ros.world.document import (
    IMAGE_SUFFIXES,
    YAML_SUFFIXES,
    AnyCase,
    Section,
    files_in,
    read_document,
)
from comp_ltl_ros.world.shapes import Area, Flags, Floats

MAX_CELLS = 50_000_000
MAX_OUTLINE_SIDES = 500_000
UNKNOWN_GREY = 205
UNKNOWN, OCCUPIED = -1, 100
LUMA = (0.299, 0.587, 0.114)  # the weights of red, green and blue in a grey level


class MapFile(Section):
    """A map's metadata. Mapping tools add keys of their own, which map_server ignores too."""

    model_config = pydantic.ConfigDict(extra="ignore")

    image: str
    resolution: pydantic.PositiveFloat
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = pydantic.Field(ge=0, le=1)
    free_thresh: float = pydantic.Field(ge=0, le=1)
    mode: Annotated[Literal["trinary", "scale", "raw"], AnyCase] = "trinary"


@dataclass(frozen=True)
class OccupancyMap:
    """Cells as in nav_msgs/OccupancyGrid: 0 free, up to 100 occupied, -1 unknown; row 0 at the bottom."""

    cells: NDArray[np.int8]
    resolution: float
    origin: tuple[float, float, float]
    unread_paint: int = 0  # cells that are unknown because their shade lies between the thresholds

    @property
    def yaw_shift(self) -> float:
        """The metres by which the origin's yaw moves the far corner."""
        return 2 * abs(math.sin(self.origin[2] / 2)) * self.resolution * math.hypot(*self.cells.shape)

    @property
    def has_costs(self) -> bool:
        """Whether any cell lies between free and occupied."""
        return bool(((self.cells > 0) & (self.cells < OCCUPIED)).any())

    def free_area(self) -> Area:
        """Return where the robot may drive."""
        return self._area(self.cells == 0)

    def marked_area(self) -> Area:
        """Return what a mask marks: every cell that is neither free nor unknown."""
        return self._area(self.cells > 0)

    def occupied_area(self) -> Area:
        """Return the part of a mask that Nav2's keepout filter forbids. The rest is only a cost there."""
        return self._area(self.cells == OCCUPIED)

    def speed_shares(self) -> list[tuple[Area, float]]:
        """Return a speed mask's areas, each with the share of the top speed that it allows.

        As in Nav2's stock speed filter, a value takes off that many percent, and 100 sets no limit.
        """
        values = np.unique(self.cells[(self.cells > 0) & (self.cells < OCCUPIED)]).tolist()
        return [(self._area(self.cells == value), 1 - value / 100) for value in values]

    def _area(self, chosen: Flags) -> Area:
        if not chosen.any():
            return shapely.MultiPolygon()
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


def read_map(path: Path, *, apply_yaw: bool = True) -> OccupancyMap:
    """Read a map by map_server's rules, except that its grey for unknown never turns into floor."""
    document = read_document(path)
    file = document.validate(MapFile)
    image = document.find_file(("image",), file.image, IMAGE_SUFFIXES)
    grey, alpha = _read_image(image, occupied_is_dark=not file.negate and file.mode != "raw")
    unread_paint = 0
    if file.mode == "raw":
        values = np.rint(grey)
        cells = np.where(values <= OCCUPIED, values, UNKNOWN)
    else:
        occupancy = grey / 255 if file.negate else 1 - grey / 255
        span = max(file.occupied_thresh - file.free_thresh, 1e-9)
        between = np.rint((occupancy - file.free_thresh) / span * 100) if file.mode == "scale" else UNKNOWN
        cells = np.where(occupancy <= file.free_thresh, 0, between)
        cells[occupancy >= file.occupied_thresh] = OCCUPIED
        unmapped, transparent = np.rint(grey) == UNKNOWN_GREY, alpha < 255
        unread_paint = int(np.count_nonzero((cells == UNKNOWN) & ~unmapped & ~transparent))
        cells[transparent | (unmapped & (cells == 0))] = UNKNOWN
    x, y, yaw = file.origin
    origin = (x, y, yaw if apply_yaw else 0.0)
    return OccupancyMap(cells[::-1].astype(np.int8), file.resolution, origin, unread_paint)


def how_to_use_image(image: Path, key: str, folder: Path) -> str:
    """Say what an arena file in `folder` should hold under `key`, in the place of a map's bare image."""
    lines = []
    for file in files_in(image.parent, YAML_SUFFIXES):
        with contextlib.suppress(InputError, OSError):  # most files are not this image's map file
            document = read_document(file)
            if document.find_file(("image",), document.validate(MapFile).image, ()).samefile(image):
                lines.append(f"`{key}: {os.path.relpath(file, folder)}`")
    if lines:
        return f"name its map file, which gives the scale: {' or '.join(lines[:3])}"
    name = os.path.relpath(image.with_name(f"{image.stem}_map.yaml"), folder)
    return (
        f"write `{key}: {name}`, and in that file `{{image: {image.name}, resolution: METRES_PER_PIXEL, "
        "origin: [0, 0, 0], negate: 0, occupied_thresh: 0.65, free_thresh: 0.196}`"
    )


def _read_image(path: Path, *, occupied_is_dark: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each pixel's grey level and opacity, from 0 to 255."""
    too_large = LimitError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_CELLS:
                raise too_large
            if image.mode.startswith("I"):  # 16 bits, which a conversion would clip
                return np.asarray(image) / 257, np.full((image.height, image.width), 255, np.uint8)
            pixels, coloured = np.asarray(image.convert("RGBA")), image.mode not in ("1", "L", "LA")
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"cannot read the map image {path}: {getattr(error, 'strerror', 0) or error}"
        ) from None
    grey = (pixels[..., 0].astype(np.uint16) + pixels[..., 1] + pixels[..., 2]) / 3
    if coloured:  # Humble's map_server takes the mean, and Jazzy's the luma. The more occupied one counts.
        luma = np.rint(sum(np.float32(weight) * pixels[..., channel] for channel, weight in enumerate(LUMA)))
        grey = np.minimum(grey, luma) if occupied_is_dark else np.maximum(grey, luma)
    return grey, pixels[..., 3]


def _level_sides(padded: NDArray[np.int8]) -> Floats:
    """Return the longest straight runs of cell edges along the rows, as (side, end, xy) in cells."""
    edges = np.diff(padded, axis=0)
    rows, columns = np.nonzero(np.diff(edges, axis=1))
    starts = np.flatnonzero(edges[rows, columns + 1])
    corners = np.stack([columns, rows], axis=1).astype(float)
    return np.stack([corners[starts], corners[starts + 1]], axis=1)
