"""The model that validates an arena file."""

import math
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from comp_ltl_ros.world.document import AnyCase, Section

MAX_COORDINATE = 1e7  # admits UTM frames
MAX_NAME_LENGTH = 200
MAX_RULES = MAX_ACTIONS = MAX_COUNTERS = 500
MAX_COUNT = 1000
MAX_SECONDS = 86_400
MAX_COST = 1000


def _clean_name(text: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"a name needs 1 to {MAX_NAME_LENGTH} characters")
    if any(character in '"“”„' or unicodedata.category(character) == "Cc" for character in name):
        raise ValueError(f"{name!r} holds a double quote or control character, which no formula can spell")
    if name[0] == "@" and name[1:].isdecimal():
        raise ValueError(f"{name} is how tasks refer to a place by number; choose another name")
    return name


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"write several names in brackets: [{value}]")
    return [value] if isinstance(value, str) else value


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct_names(entries: Any) -> Any:
    """Refuse two keys that are one name once they are cleaned, as the second would replace the first."""
    if isinstance(entries, dict) and len({_clean_name(str(key)) for key in entries}) < len(entries):
        raise ValueError("two names differ only in their spaces or accents")
    return entries


def _a_yaw(value: Any) -> Any:
    if str(value).lower() in ("true", "false", "yes", "no"):
        raise ValueError("give the direction of travel as a yaw in radians: 0 is along x, and 1.57 along y")
    return value


def _radians(yaw: float) -> float:
    if abs(yaw) > 6.3:
        raise ValueError(
            f"a yaw is in radians, from -6.3 to 6.3; {yaw:g} degrees are {math.radians(yaw):.3g}"
        )
    return yaw


def _numbers(spelling: str, *counts: int) -> AfterValidator:
    def check(values: list[float]) -> list[float]:
        if len(values) not in counts:
            raise ValueError(f"expected [{spelling}], but there are {len(values)} numbers")
        return values

    return AfterValidator(check)


Name = Annotated[str, AfterValidator(_clean_name)]
Names = Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]
Numbers = list[Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE, allow_inf_nan=False)]]
Box = Annotated[Numbers, _numbers("xmin, ymin, xmax, ymax", 4)]
Vertex = Annotated[Numbers, _numbers("x, y", 2)]
Position = Annotated[Numbers, _numbers("x, y] or [x, y, yaw", 2, 3)]
Yaw = Annotated[float, BeforeValidator(_a_yaw), AfterValidator(_radians)]
Formulas = Annotated[list[str], BeforeValidator(_one_or_more, json_schema_input_type=list[str] | str)]


class ShapeEntry(Section):
    """An obstacle, or the shape of a region."""

    rectangle: Box | None = Field(None, description="xmin, ymin, xmax, ymax in metres")
    circle: Annotated[Numbers, _numbers("x, y, radius", 3)] | None = Field(None, description="x, y, radius")
    polygon: list[Vertex] | None = Field(None, description="[x, y] corners in order")
    mask: str | None = Field(None, description="a Nav2 map file whose marked cells are the shape")

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if sum(getattr(self, key) is not None for key in ShapeEntry.model_fields) != 1:
            raise ValueError(f"give exactly one of {', '.join(ShapeEntry.model_fields)}")
        return self


class RegionEntry(ShapeEntry):
    """A labelled area of the floor."""

    name: Name | None = Field(None, description="unique, and a proposition like the labels")
    labels: Names = Field([], description="propositions that hold in the region")
    dwell: float = Field(0, ge=0, description="seconds that the robot stays on each visit")
    stop: Position | None = Field(None, description="x, y and optionally yaw, at which the robot stands here")
    one_way: Yaw | None = Field(None, description="a yaw in radians; no travel goes against it")
    max_speed: float | None = Field(None, ge=0.01, description="the speed limit in m/s")
    cost: float = Field(1, ge=1, le=MAX_COST, description="how many metres one metre here counts as")

    @model_validator(mode="after")
    def _has_a_proposition(self) -> Self:
        if self.name is None and not self.labels:
            raise ValueError("a region needs a name or a label")
        return self

    @field_validator("stop")
    @classmethod
    def _faces_in_radians(cls, stop: list[float] | None) -> list[float] | None:
        return stop and [*stop[:2], *map(_radians, stop[2:])]


class CounterEntry(Section):
    """A whole number from 0 to max. Its name is true while it is above 0."""

    start: int = Field(0, ge=0, description="its first value")
    max: int = Field(ge=1, le=MAX_COUNT, description="its greatest value")
    shared: bool = Field(False, description="one for the site, instead of one for each robot")

    @model_validator(mode="after")
    def _starts_in_range(self) -> Self:
        if self.start > self.max:
            raise ValueError(f"the start of {self.start} is above the max of {self.max}")
        return self


class ActionEntry(Section):
    """Work that the robot does at rest."""

    at: str = Field(description="a Boolean expression: where it can be done")
    needs: str = Field("true", description="a Boolean expression: what else must hold")
    changes: Annotated[dict[Name, int], BeforeValidator(_distinct_names)] = Field(
        {}, description="what it adds to each counter"
    )
    seconds: float = Field(0, ge=0, le=MAX_SECONDS, description="how long it takes")
    recharge: bool = Field(False, description="whether it fills the battery")


class ArenaFile(Section):
    """The floor, its obstacles and its labelled regions."""

    bounds: Box | None = Field(None, description="xmin, ymin, xmax, ymax in metres, walled in")
    map: str | None = Field(None, description="a Nav2 map_server file, relative to this one")
    map_yaw: Annotated[Literal["apply", "ignore"], AnyCase] | None = Field(
        None, description="the yaw in the origin of the map and masks: apply as RViz does, or ignore as AMCL"
    )
    start: Position | None = Field(
        None, description="x, y and optionally yaw, for simulators and offline plans"
    )
    frame: str = Field("map", description="the frame of all coordinates")
    obstacles: list[ShapeEntry] = Field([], description="what is solid")
    regions: list[RegionEntry] = Field([], description="may overlap, touch and nest")
    events: Names = Field([], description="propositions set at run time, false at first")
    rules: Formulas = Field([], max_length=MAX_RULES, description="formulas that are joined to every mission")
    speed_mask: str | None = Field(None, description="a Nav2 speed filter mask, in percent of the top speed")
    counters: Annotated[dict[Name, CounterEntry], BeforeValidator(_distinct_names)] = Field(
        {}, max_length=MAX_COUNTERS, description="by name"
    )
    actions: Annotated[dict[Name, ActionEntry], BeforeValidator(_distinct_names)] = Field(
        {}, max_length=MAX_ACTIONS, description="by name"
    )

    @model_validator(mode="after")
    def _has_a_floor(self) -> Self:
        if self.bounds is None and self.map is None:
            raise ValueError("an arena needs `bounds: [xmin, ymin, xmax, ymax]` or `map: FILE`")
        return self


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of an arena file, for editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **ArenaFile.model_json_schema()}
