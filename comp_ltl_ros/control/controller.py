"""What a follower needs of a controller. No controller is trusted: the guard checks every command."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.control.traffic import NO_MARKS, Marks
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Area, Floats

PERIOD = 0.05  # seconds between control steps
CREEPING = 0.1  # of top speed; below it, braking changes next to nothing


class Scene(NamedTuple):
    """What a controller is told at one control step."""

    state: State  # in which the command will find the robot
    entered: list[bool]  # for each corridor, whether the robot is through its portal
    obstacles: Area | None = None  # those that only the laser sees, grown by the robot's radius
    extra_clearance: float = 0.0  # metres that recovery asks to add to the usual clearance; may be negative
    marks: Marks = NO_MARKS


class Controller(Protocol):
    """Turns a corridor into commands. Each control step calls `observe` first."""

    @property
    def limits(self) -> Robot:
        """The robot, with the speed and turn rate that this controller keeps to."""

    def set_corridors(self, tracker: PathTracker) -> None:
        """Take up the corridors to one or more goals. The follower keeps the tracker up to date."""

    def observe(self, scene: Scene) -> None:
        """Take in the present control step."""

    def values(self) -> Floats:
        """Return for each corridor minus the cost, in metres, of driving to its goal."""

    def commands(self, index: int, nudge: Floats | None) -> Iterator[Command]:
        """Yield commands for one corridor, best first. The next is asked for only if the guard refuses one.

        A `nudge` is a random action, two shares of the limits, that recovery offers to a stuck controller.
        """


def is_creeping(limits: Robot, state: State) -> bool:
    return bool(state.speed < CREEPING * limits.max_speed)
