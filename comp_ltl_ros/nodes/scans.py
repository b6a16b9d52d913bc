"""The optional laser: its returns in the arena's frame, and whether they can be trusted."""

import math
from collections import deque
from time import monotonic

import numpy as np
from sensor_msgs.msg import LaserScan

from comp_ltl_ros.control.estimator import PoseFilter
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.frames import FrameError
from comp_ltl_ros.nodes.messages import NEWEST, seconds
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.poses import MAX_AGE, PoseSource
from comp_ltl_ros.nodes.sweeps import Sweeps, duration
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Area, Floats

KEPT_POSES = 64
LONGEST_SWEEP = 0.25  # seconds; a slower laser gets no more time for that
MISSED_SCANS = 2.5  # periods of the laser after which it is stale, if they are longer than `scan_timeout`


class ScanSource:
    """A robot without a laser has no fault. Once `scan` has had a publisher, scans must keep coming."""

    def __init__(self, node: ArenaNode, poses: PoseSource) -> None:
        self._node, self._poses = node, poses
        self._timeout = parameter(node, "scan_timeout")
        self._given_mount = [parameter(node, f"laser_{part}") for part in ("x", "y", "yaw")]
        self._sweeps = Sweeps(node.arena.floor)
        self._track: deque[tuple[float, ...]] = deque(maxlen=KEPT_POSES)
        self._scan: LaserScan | None = None
        self._mount: Floats | None = None  # at the latest scan
        self._returns: Floats | None = None
        self._received = -math.inf
        self._expected = False
        self._topic = node.inputs.listen(LaserScan, "scan", self._on_scan, NEWEST)

    def use(self, floor: Area) -> None:
        self._sweeps = Sweeps(floor)

    def note_pose(self, time: float, state: State) -> None:
        if self._track and time <= self._track[-1][0]:  # the clock was reset
            self._track.clear()
        self._track.append((time, *state))

    def fault(self) -> MissionError | None:
        self._expected = (
            self._expected or self._scan is not None or self._node.count_publishers(self._topic) > 0
        )
        if not self._expected:
            return None
        scan = self._scan
        period = min(LONGEST_SWEEP, max(0.0, scan.scan_time)) if scan else 0.0
        if scan is None or monotonic() - self._received > max(self._timeout, MISSED_SCANS * period):
            cause = "the scan is stale: nothing new comes"
        elif np.isnan(scan.ranges).all() or not math.isfinite(
            scan.angle_min + scan.angle_increment + scan.time_increment
        ):
            cause = "the scan is empty or NaN"
        elif abs(duration(scan)) > MAX_AGE:
            cause = f"by its time_increment a sweep takes over {MAX_AGE:g} s"
        elif self._track and abs(self._track[-1][0] - seconds(scan.header.stamp)) > MAX_AGE + period:
            cause = f"the stamps differ from the poses' by over {MAX_AGE:g} s"
        else:
            return self._find_mount(scan)
        return MissionError(f"{cause} on {self._topic}", Code.NO_SCAN)

    def returns(self) -> Floats | None:
        """Return the (k, 2) points that the latest scan hit. Call it only after `fault` has found none."""
        if self._returns is None and self._scan is not None and self._mount is not None and self._track:
            self._returns = self._sweeps.returns(self._scan, self._mount, np.array(self._track))
        return self._returns

    def correct(self, poses: PoseFilter) -> None:
        """Let a new scan correct an inexact estimate. The poses noted must be that filter's."""
        if not poses.exact and self._returns is None and self._scan is not None and not self.fault():
            placed = self.returns()
            self._returns = None if placed is None else poses.match(placed)

    def _on_scan(self, scan: LaserScan, arrival: float) -> None:
        if self._scan is None or scan.header.stamp != self._scan.header.stamp:
            self._scan, self._mount, self._returns, self._received = scan, None, None, arrival

    def _find_mount(self, scan: LaserScan) -> MissionError | None:
        """Take the laser's place on the robot from the parameters if any is set, and otherwise from tf."""
        if self._mount is not None:
            return None
        if not all(map(math.isnan, self._given_mount)):
            x, y, yaw = np.nan_to_num(self._given_mount)
            self._mount = np.eye(4)
            self._mount[:2] = [[math.cos(yaw), -math.sin(yaw), 0, x], [math.sin(yaw), math.cos(yaw), 0, y]]
            return None
        frame, time = scan.header.frame_id.lstrip("/"), seconds(scan.header.stamp)
        try:
            self._mount = self._poses.frames.place(frame, self._poses.base_frame, time).matrix
        except FrameError as error:
            hint = "publish it, or set laser_x, laser_y and laser_yaw"
            return MissionError(f"the laser on {self._topic} cannot be placed: {error}; {hint}", Code.NO_SCAN)
        return None
