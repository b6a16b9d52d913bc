"""What a mission needs of whatever moves the robot."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from comp_ltl_ros.mission.state import Arrived, Fail
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats


@dataclass(frozen=True, eq=False)
class Stalled:
    """The robot makes no progress, and is at rest."""

    returns: Floats  # the (k, 2) points that its laser sees


Report = Arrived | Stalled | Fail


class Executor(Protocol):
    """It is never trusted about where the robot has been: only the labeler's letters tell that."""

    def start(self, drive: Drive, roadmap: Roadmap, obstacles: Floats) -> None:
        """Replace whatever is being driven. `roadmap` has the (k, 2) laser returns `obstacles` as solids."""

    def permit(self) -> None:
        """Let the robot drive a little longer. An executor in another process must stop when this does."""

    def halt(self) -> None:
        """Brake, and forget the drive."""

    def reports(self) -> Iterable[Report]:
        """Return how the present drive has ended, once. Earlier drives are never reported."""
