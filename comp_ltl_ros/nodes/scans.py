"""The optional laser: its returns in the arena's frame, and whether they can be trusted."""

import cmath
import math
from collections import deque
from time import monotonic

import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import LaserScan

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import NEWEST, seconds, yaw_of
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.poses import MAX_AGE, PoseSource
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.scan import Scan

KEPT_POSES = 64


class ScanSource:
    """A robot without a laser has no fault. Once `scan` has had a publisher, scans must keep coming."""

    def __init__(self, node: ArenaNode, poses: PoseSource) -> None:
        self._node, self._poses = node, poses
        self._timeout = parameter(node, "scan_timeout")
        self._mount = tuple(parameter(node, f"laser_{part}") for part in ("x", "y", "yaw"))
        self._track: deque[tuple[float, State]] = deque(maxlen=KEPT_POSES)
        self._scan: LaserScan | None = None
        self._returns: np.ndarray | None = None
        self._received = -math.inf
        self._expected = False
        self._topic = node.inputs.listen(LaserScan, "scan", self._on_scan, NEWEST)

    def note_pose(self, time: float, state: State) -> None:
        self._track.append((time, state))

    def fault(self) -> MissionError | None:
        self._expected = (
            self._expected or self._scan is not None or self._node.count_publishers(self._topic) > 0
        )
        if not self._expected:
            return None
        scan, tf = self._scan, self._poses.tf
        if scan is None or monotonic() - self._received > self._timeout:
            cause = "the scan is stale: nothing new comes"
        elif np.isnan(scan.ranges).all() or not math.isfinite(scan.angle_min + scan.angle_increment):
            cause = "the scan is empty or NaN"
        elif self._track and abs(self._track[-1][0] - seconds(scan.header.stamp)) > MAX_AGE:
            cause = f"the stamps differ from the poses' by over {MAX_AGE:g} s"
        elif tf is not None and not tf.can_transform(self._poses.base_frame, scan.header.frame_id, Time()):
            cause = f"tf does not know the frame '{scan.header.frame_id}' of the scans"
        else:
            return None
        return MissionError(f"{cause} on {self._topic}", Code.NO_SCAN)

    def returns(self) -> np.ndarray | None:
        """Return the (k, 2) points that the latest scan hit. Call it only while there is no fault."""
        if self._returns is None and self._scan is not None and self._track:
            self._returns = self._locate(self._scan)
        return self._returns

    def _on_scan(self, scan: LaserScan, arrival: float) -> None:
        if self._scan is None or scan.header.stamp != self._scan.header.stamp:
            self._scan, self._returns, self._received = scan, None, arrival

    def _locate(self, scan: LaserScan) -> np.ndarray:
        stamp = seconds(scan.header.stamp)
        time, robot = min(self._track, key=lambda pose: abs(pose[0] - stamp))
        late = stamp - time
        yaw = robot.yaw + robot.turn_rate * late
        x, y, turn, handedness = self._mounting(scan.header.frame_id)
        at = complex(robot.x + robot.vx * late, robot.y + robot.vy * late) + complex(x, y) * cmath.exp(
            1j * yaw
        )
        ranges = np.nan_to_num(np.array(scan.ranges, float), nan=math.inf, neginf=scan.range_min)  # REP 117
        ranges[(ranges < scan.range_min) | (ranges >= scan.range_max)] = math.inf
        sweep = Scan(handedness * scan.angle_min, handedness * scan.angle_increment, ranges)
        return sweep.returns(State(at.real, at.imag, yaw + turn))

    def _mounting(self, frame: str) -> tuple[float, ...]:
        """Return the laser's x, y and yaw on the robot, and -1 if it hangs upside down or else 1."""
        base = self._poses.base_frame
        if self._poses.tf is not None:
            found = self._poses.tf.lookup_transform(base, frame, Time()).transform
            upright = found.rotation.x**2 + found.rotation.y**2 < 0.5
            return found.translation.x, found.translation.y, yaw_of(found.rotation), 1 if upright else -1
        if frame != base and not any(self._mount):
            hint = "set laser_x, laser_y and laser_yaw if it is not, or pose_source to tf"
            self._node.get_logger().warning(f"taking '{frame}' to be the robot's centre; {hint}", once=True)
        return (*self._mount, 1)
