"""Real node processes, and an observer that watches the robot as an outsider would.

The tests and the benchmarks of the nodes share it.
"""

import itertools
import json
import math
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np
import shapely
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped, Wrench
from nav_msgs.msg import Odometry

from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.client import MissionClient
from comp_ltl_ros.nodes.messages import seconds, to_pose
from comp_ltl_ros.world.arena import load_arena
from tools.stack import Stack

HUNG = 90.0  # seconds after which a test gives up; no test asserts how long anything takes

# A wall with a door in it and a gap at its end. `pit` lies on the straight way from the start to `far`.
ROOMS = {
    "bounds": [0, 0, 8, 4],
    "start": [0.6, 0.8],
    "obstacles": [{"rectangle": [3.9, 1.4, 4.1, 2.8]}],
    "regions": [
        {"name": "kitchen", "circle": [1.6, 0.8, 0.3]},
        {"name": "doorway", "rectangle": [3.7, 0, 4.3, 1.4]},
        {"name": "gap", "rectangle": [3.7, 2.8, 4.3, 4]},
        {"name": "bedroom", "circle": [5.4, 0.8, 0.3]},
        {"name": "pit", "rectangle": [6, 0, 6.6, 1.6]},
        {"name": "far", "circle": [7.4, 0.8, 0.3]},
        {"name": "pickup", "circle": [0.7, 2, 0.3]},
        {"name": "dropoff", "circle": [2.2, 2, 0.3]},
        {"name": "dock", "circle": [1.4, 3.2, 0.3]},
    ],
    "events": ["door_closed", "low_battery"],
}


def write_yaml(path: Path, content) -> Path:
    path.write_text(yaml.safe_dump(content), encoding="utf-8")
    return path


def write_parameters(path: Path, **parameters) -> Path:
    return write_yaml(path, {"/**": {"ros__parameters": parameters}})


class Rig(ExitStack):
    """A launch, a client for it, and a record of the odometry and the commands."""

    tracked_topic = "odom"

    def __init__(self, arena, *, file="arena.launch.xml", domain=None, **arguments):
        super().__init__()
        self.arena = load_arena(arena)
        self.stack = Stack(file, {"arena": arena, **arguments}, domain=domain)
        self.track, self.commands = [], []  # rows of time, x, y and speed; the forces commanded
        self.health = {}  # each node's latest diagnostic level and message
        self._namespace = arguments.get("namespace", "")

    def __enter__(self):
        super().__enter__()
        self.enter_context(self.stack)
        self.client = self.enter_context(self.another_client())
        self.node = self.client.node
        self.node.create_subscription(Odometry, self.tracked_topic, self._on_odometry, 1000)
        self.command_feed = self.node.create_subscription(Wrench, "cmd_force", self.commands.append, 1000)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self._places = self.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        return self

    def another_client(self):
        return MissionClient(self._namespace, timeout=HUNG, domain_id=self.stack.domain)

    @property
    def point(self):
        return self.track[-1][1:3]

    @property
    def speed(self):
        return self.track[-1][3]

    def until(self, condition):
        assert self.client.spin_until(condition, HUNG), f"what the test waits for never came; {self.health}"

    def run_for(self, simulated_seconds):
        self.until(lambda: self.track)
        end = self.track[-1][0] + simulated_seconds
        self.until(lambda: self.track[-1][0] >= end)

    def place(self, x, y, yaw=0.0):
        self.until(self._places.get_subscription_count)
        message = PoseWithCovarianceStamped()
        message.pose.pose = to_pose(x, y, yaw)
        self._places.publish(message)
        self.until(lambda: self.track and math.dist(self.point, (x, y)) < 0.2)

    def revive(self):
        """Restart the nodes that have ended, and wait until all four report themselves well."""
        for name, process in self.stack.processes.items():
            if process.poll() is not None:
                self.stack.start(name)
        self.client.spin_until(lambda: False, 0.1)
        self.health.clear()
        all_well = [DiagnosticStatus.OK] * len(self.stack.processes)
        self.until(lambda: [level for level, _ in self.health.values()] == all_well)

    def kill(self, *names):
        for name in names:
            self.stack.processes[name].kill()
        self.until(lambda: all(self.stack.processes[name].poll() is not None for name in names))

    @contextmanager
    def restarted_with(self, name, *arguments):
        """Run a node with more arguments for a while. It is left dead, for `revive`."""
        usual = self.stack.commands[name]
        self.stack.commands[name] = replace(usual, arguments=[*usual.arguments, *arguments])
        try:
            self.kill(name)
            self.stack.start(name)
            yield
        finally:
            self.stack.commands[name] = usual
            self.kill(name)

    def command(self, *arguments):
        """Run `comp-ltl`, and return what it prints, or with --json that object."""
        with tempfile.TemporaryFile("w+") as output:
            errors = subprocess.DEVNULL if "--json" in arguments else output
            process = subprocess.Popen(
                ["comp-ltl", *arguments], env=self.stack.environment, stdout=output, stderr=errors
            )
            try:
                self.until(lambda: process.poll() is not None)
            finally:
                process.kill()
            output.seek(0)
            return json.load(output) if "--json" in arguments else output.read()

    def status_once(self, *phases):
        """Ask for the mission's status until it is in one of these phases."""
        deadline = monotonic() + HUNG
        while (status := self.client.status())["phase"] not in phases:
            assert monotonic() < deadline, f"the mission stays {status['phase']}; {self.health}"
            self.client.spin_until(lambda: False, 0.1)
        return status

    def reset(self, start=None):
        """Put the robot back at the start with no goal or event, and forget what was recorded."""
        self.until(lambda: self.track)
        self.client.stop()
        for event in self.arena.events:
            self.client.set_event(event, False)
        self.wait_for_rest()
        self.place(*(start or self.arena.start))
        self.run_for(0.3)
        del self.track[:-1], self.commands[:]

    def send_and_speed_up(self, formula, **options):
        mission = self.client.send(formula, **options)
        self.until(lambda: mission.outcome or (self.track and self.speed > 0.6))
        assert mission.outcome is None
        return mission

    def finish(self, mission, code=Code.OK):
        self.until(lambda: mission.outcome)
        assert mission.outcome.code is code, mission.outcome.message
        return mission.outcome

    def wait_for_rest(self):
        self.run_for(0.2)
        self.until(lambda: self.speed < 0.005)

    def visited(self):
        """Return the regions driven through, in order, worked out from the odometry alone."""
        rows = np.arange(len(self.track))
        between = np.linspace(0, rows[-1], 10 * len(rows))
        x, y = (np.interp(between, rows, column) for column in np.array(self.track).T[1:3])
        titles = np.full(len(x), "", object)
        for region in self.arena.regions:
            titles[shapely.intersects_xy(region.area, x, y)] = region.title
        return [title for title, _ in itertools.groupby(titles) if title]

    def clearance(self, floor=None):
        path = shapely.linestrings([row[1:3] for row in self.track])
        return path.distance((floor or self.arena.floor).boundary)

    def _on_diagnostics(self, diagnostics):
        ours = [status for status in diagnostics.status if status.name.startswith(self.node.get_namespace())]
        self.health |= {status.name: (status.level, status.message) for status in ours}

    def _on_odometry(self, odometry):
        position, velocity = odometry.pose.pose.position, odometry.twist.twist.linear
        self.track.append(
            (seconds(odometry.header.stamp), position.x, position.y, math.hypot(velocity.x, velocity.y))
        )
