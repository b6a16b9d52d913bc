"""Robot models: the presets and the robot file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.files import user_path
from comp_ltl_ros.world.document import AnyCase, Section, read_document

Drive = Literal["force", "differential", "thrust"]


@dataclass(frozen=True)
class Robot:
    """A round robot and its limits, in metres, radians and seconds."""

    drive: Drive
    radius: float = 0.2
    max_speed: float = 1.0
    max_acceleration: float = 1.5
    max_turn_rate: float = 2.0
    max_turn_acceleration: float = 4.0
    mass_offset: float = 0.0  # a thrust drive turns about its centre of mass, this far ahead of its centre
    pose_error: float | None = None  # the most that its reported position may be off; None if not given
    max_sideways_speed: float = 0.0  # above 0, a differential drive is omnidirectional
    range: float | None = None  # metres on a full battery; None if the battery is of no concern


REAL_POSE_ERROR = 0.15  # metres, for a real base whose file gives none
PRESETS = {"ball": Robot("force"), "diff_drive": Robot("differential")}
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("examples/robots/*.yaml"))}


class RobotFile(Section):
    """What a robot file may say. A limit left out is the preset's."""

    drive: Annotated[Drive, AnyCase]
    radius: PositiveFloat
    max_speed: PositiveFloat
    max_acceleration: PositiveFloat | None = None
    max_turn_rate: PositiveFloat | None = None
    max_turn_acceleration: PositiveFloat | None = None
    max_sideways_speed: NonNegativeFloat = 0.0
    mass_offset: float = 0.0
    pose_error: NonNegativeFloat | None = None
    range: float | None = Field(None, ge=1, le=1e7)

    @model_validator(mode="after")
    def _check_keys_of_one_drive(self) -> Self:
        if self.max_sideways_speed and self.drive != "differential":
            raise ValueError("only a differential drive may have a max_sideways_speed")
        if self.mass_offset and self.drive != "thrust":
            raise ValueError("only a thrust drive may have a mass_offset")
        if abs(self.mass_offset) >= self.radius:
            raise ValueError("the mass_offset must lie within the radius")
        return self


def load_robot(source: str | Path) -> Robot:
    """Return the preset or shipped robot of that name, or the robot in that file."""
    if source in PRESETS:
        return PRESETS[str(source)]
    if not user_path(source).is_file() and source in SHIPPED:
        source = SHIPPED[str(source)]
    if not user_path(source).exists():
        raise InputError(f"the robot {source} is neither a file nor one of {', '.join(PRESETS | SHIPPED)}")
    given = read_document(source).validate(RobotFile)
    return replace(Robot(given.drive), **given.model_dump(exclude_none=True))
