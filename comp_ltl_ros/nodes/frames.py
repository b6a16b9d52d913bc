"""The frames on tf. The nodes read it themselves: tf2_ros's listener would wake them for every message."""

import math
from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Transform
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.inputs import Stream
from comp_ltl_ros.nodes.messages import seconds
from comp_ltl_ros.world.shapes import Floats

try:
    from tf2_msgs.msg import TFMessage
except ModuleNotFoundError:  # the ROS wheels lack it, and a robot with odometry on the map needs none
    TFMessage = None

KEPT = 100  # messages in a queue, and transforms of a frame
MOVING = QoSProfile(depth=KEPT, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC = QoSProfile(depth=KEPT, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MAX_LAG = 1.0  # seconds by which a transform may be older than the time asked for
MAX_LEAD = 10.0  # and newer: localisers date theirs ahead


class FrameError(Exception):
    """tf cannot place one frame in another."""


class Link(NamedTuple):
    """Where a frame is in its parent. A static link has no stamp."""

    parent: str
    stamp: float | None
    transform: Transform


class Placement(NamedTuple):
    """A 4 by 4 matrix, and the stamp of the moving link nearest to the frame, if there is one."""

    matrix: Floats
    stamp: float | None


class Tree:
    """The recent links of each frame."""

    def __init__(self) -> None:
        self.links: dict[str, deque[Link]] = {}

    def add(self, message: TFMessage, *, static: bool = False) -> None:
        for moved in message.transforms:
            stamp = None if static else seconds(moved.header.stamp)
            link = Link(moved.header.frame_id.lstrip("/"), stamp, moved.transform)
            links = self.links.setdefault(moved.child_frame_id.lstrip("/"), deque(maxlen=KEPT))
            last = links[-1].stamp if links else None
            if stamp is None or last is None or stamp < last - MAX_LAG or link.parent != links[-1].parent:
                links.clear()
            links.append(link)

    def forget_motion(self) -> None:
        self.links = {frame: links for frame, links in self.links.items() if links[-1].stamp is None}

    def place(self, frame: str, within: str, time: float) -> Placement:
        """Return where `frame` is in `within`, or raise FrameError.

        The moving link nearest to `frame` is taken at `time`. All others are the latest.
        """
        rising, falling = self._ancestry(frame), self._ancestry(within)
        shared = next((name for name in rising if name in falling), None)
        if shared is None:
            raise FrameError(f"tf has no transform from '{within}' to '{frame}'")
        up = self._chain(rising[: rising.index(shared)], time)
        down = self._chain(falling[: falling.index(shared)], time)
        return Placement(np.linalg.solve(down.matrix, up.matrix).astype(float), up.stamp)

    def _ancestry(self, frame: str) -> list[str]:
        names = [frame]
        while names[-1] in self.links and (parent := self.links[names[-1]][-1].parent) not in names:
            names.append(parent)
        return names

    def _chain(self, frames: list[str], time: float) -> Placement:
        matrix, stamp = np.eye(4), None
        for frame in frames:
            link = self.links[frame][-1]
            if link.stamp is not None and stamp is None:
                link = min(self.links[frame], key=lambda past: abs((past.stamp or 0.0) - time))
                stamp = link.stamp
            if link.stamp is not None and not -MAX_LEAD <= time - link.stamp <= MAX_LAG:
                gap = f"{abs(time - link.stamp):.1f} s {'behind' if link.stamp < time else 'ahead'}"
                raise FrameError(f"tf's transform from '{link.parent}' to '{frame}' is {gap}")
            matrix = _matrix(frame, link.transform) @ matrix
        return Placement(matrix, stamp)


def _matrix(frame: str, transform: Transform) -> Floats:
    shift, turn = transform.translation, transform.rotation
    x, y, z, w = turn.x, turn.y, turn.z, turn.w
    length = math.hypot(x, y, z, w)
    if not math.isfinite(shift.x + shift.y + shift.z) or not 0.9 < length < 1.1:
        raise FrameError(f"tf's transform to '{frame}' is NaN, or its rotation is not of unit length")
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] += 2 * (w * cross + cross @ cross) / length**2
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix


class Frames:
    """Reads the `tf` of the node's namespace once that has a publisher, and until then `/tf`.

    The two are never mixed, since robots that each have their own use the same names for their frames.
    """

    def __init__(self, node: ArenaNode) -> None:
        self._node, self._own = node, node.resolve_topic_name("tf")
        self._streams: list[Stream] = []
        self._tree, self._shared = Tree(), False
        if TFMessage:
            self._listen("/")
            self._shared = self._own != node.resolve_topic_name("/tf")

    def place(self, frame: str, within: str, time: float) -> Placement:
        """As `Tree.place`, with all that has come."""
        if frame == within:
            return Placement(np.eye(4), None)
        if not TFMessage:
            raise FrameError("tf cannot be read without the package ros-jazzy-tf2-msgs")
        self._catch_up()
        return self._tree.place(frame, within, time)

    def forget_motion(self) -> None:
        self._catch_up()
        self._tree.forget_motion()

    def _catch_up(self) -> None:
        if self._shared and self._node.count_publishers(self._own):
            self._shared = False
            self._listen("")
        for stream in self._streams:
            stream.read()

    def _listen(self, prefix: str) -> None:
        for stream in self._streams:
            stream.close()
        self._tree = Tree()
        self._streams = [
            self._node.inputs.queue(TFMessage, f"{prefix}tf", self._tree.add, MOVING),
            self._node.inputs.queue(
                TFMessage, f"{prefix}tf_static", partial(self._tree.add, static=True), STATIC
            ),
        ]
