"""An arena file together with the regions that have been closed in it at run time."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from comp_ltl_ros.errors import Code, InputError, LimitError
from comp_ltl_ros.world.arena import Arena, with_closing
from comp_ltl_ros.world.arena_file import RegionEntry
from comp_ltl_ros.world.document import Document
from comp_ltl_ros.world.shapes import Area, circle, rectangle

MAX_CLOSINGS = 200


class Closing(NamedTuple):
    """With a shape it is a new region, and otherwise one of the arena's."""

    name: str
    rectangle: tuple[float, ...] = ()
    circle: tuple[float, ...] = ()

    @property
    def shape(self) -> dict[str, list[float]]:
        """The shape as an arena file would give it, or nothing."""
        given = {"rectangle": self.rectangle, "circle": self.circle}
        return {key: list(numbers) for key, numbers in given.items() if numbers}


@dataclass(frozen=True, eq=False)
class Site:
    file: Arena  # as it was read
    closings: tuple[Closing, ...]
    arena: Arena  # the file with the closings

    def closed(self, closing: Closing) -> "Site":
        if closing in self.closings:
            return self
        if any(other.name == closing.name for other in self.closings):
            if not closing.shape:
                return self
            raise InputError(f"{closing.name} is closed already; open it before closing another shape")
        if len(self.closings) == MAX_CLOSINGS:
            raise LimitError(f"the limit of {MAX_CLOSINGS} closings is reached; open some first")
        arena = with_closing(self.arena, closing.name, _area_of(closing, self.arena))
        return Site(self.file, (*self.closings, closing), arena)

    def opened(self, name: str) -> "Site":
        names = [closing.name for closing in self.closings]
        if name not in names:
            known = f"the closings are {', '.join(names)}" if names else "nothing is"
            raise InputError(f"{name} is not closed; {known}", Code.UNKNOWN_NAME)
        return site_of(self.file, (closing for closing in self.closings if closing.name != name))


def site_of(file: Arena, closings: Iterable[Closing] = ()) -> Site:
    """Return the site with those of the closings that fit the file."""
    site = Site(file, (), file)
    for closing in closings:
        with suppress(InputError):
            site = site.closed(closing)
    return site


def _area_of(closing: Closing, arena: Arena) -> Area | None:
    if not closing.shape:
        return None
    document = Document({"name": closing.name, **closing.shape}, "the closing")
    if document.validate(RegionEntry).name != closing.name:
        raise InputError(f"no formula could spell the name {closing.name!r}; check its spaces and accents")
    try:
        area = rectangle(list(closing.rectangle)) if closing.rectangle else circle(*closing.circle)
    except ValueError as error:
        raise document.error((), str(error)) from None
    if not area.intersects(arena.floor):
        raise InputError(f"the closing {closing.name} covers no floor of the arena, {arena.extent}")
    return area
