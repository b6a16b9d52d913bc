"""Times each fault, from its onset at speed until a wheeled robot has been told to rest for good.

./run python -m benchmarks.faults base | simulator | link [--only TEXT] [--repeats N]

`base` is a foreign base with no time-out of its own. `link` needs root, for its network namespaces.
"""

import argparse
import itertools
import math
import os
import signal
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry

from benchmarks.foreign_base import FAULTS, Base, spoil
from benchmarks.hosts import leave_only_the_executor, on_host, set_link, two_hosts
from benchmarks.rig import ROOMS, Rig, write_yaml
from comp_ltl_ros.errors import Code

UNCOMMANDED = ("simulator", "SIGKILL to policy_executor")  # its own time-out brakes it, as the odometry shows


def signals(rig, *pairs):
    def send(number, name, _mission):
        rig.stack.processes[name].send_signal(number)

    return {f"{number.name} to {name}": partial(send, number, name) for number, name in pairs}


@contextmanager
def base(arena):
    """Like the other scenes, yield a rig, a way to mend it, and its faults by name."""
    with Rig(arena, file="robot.launch.xml", robot="diff_drive") as rig:
        robot = Base(rig)
        causes = {
            name: lambda _, f=fault: setattr(robot, "tamper", spoil(*f[:2])) for name, fault in FAULTS.items()
        }
        causes["cancel"] = lambda mission: mission.cancel()
        causes |= signals(
            rig,
            (signal.SIGKILL, "planner"),
            (signal.SIGKILL, "region_labeler"),
            (signal.SIGINT, "planner"),
            (signal.SIGINT, "policy_executor"),
            (signal.SIGTERM, "policy_executor"),
            (signal.SIGKILL, "policy_executor"),
        )
        yield rig, robot.reset, causes


@contextmanager
def simulator(arena):
    def mend():
        rig.stack.processes["simulator"].send_signal(signal.SIGCONT)
        rig.track.clear()
        rig.revive()
        rig.reset()

    with Rig(arena, simulator="builtin", robot="diff_drive") as rig:
        pairs = (
            (signal.SIGSTOP, "simulator"),
            (signal.SIGKILL, "simulator"),
            (signal.SIGKILL, "policy_executor"),
        )
        yield rig, mend, signals(rig, *pairs)


@contextmanager
def link(arena):
    def mend():
        set_link(desk, "up")
        wheels.reset()

    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    with (
        two_hosts() as (robot, desk),
        on_host(robot),
        Rig(arena, file="robot.launch.xml", robot="diff_drive") as rig,
    ):
        wheels = Base(rig)
        leave_only_the_executor(rig, desk)
        yield rig, mend, {"cut link": lambda _: set_link(desk, "down")}


def rest_commanded(commands):
    """Return when the zero arrived that no other command followed."""
    zeros = itertools.takewhile(lambda row: not (row[1].linear.x or row[1].angular.z), reversed(commands))
    return min((time for time, _ in zeros), default=math.inf)


def braking_seen(speeds):
    slower = (time for (_, before), (time, after) in itertools.pairwise(speeds) if after < before - 0.01)
    return next(slower, math.inf)


def measure(rig, mend, causes, args):
    commands, speeds = [], []
    rig.node.create_subscription(Twist, "cmd_vel", lambda twist: commands.append((monotonic(), twist)), 100)
    rig.node.create_subscription(
        Odometry, "odom", lambda odometry: speeds.append((monotonic(), odometry.twist.twist.linear.x)), 100
    )
    chance = np.random.default_rng(0)
    for name in filter(lambda name: args.only in name, causes):
        delays, codes, entered, silent = [], set(), 0, (args.scene, name) == UNCOMMANDED
        for _ in range(args.repeats):
            mend()
            rig.revive()
            mission = rig.send_and_speed_up("F far & G !pit")
            rig.client.spin_until(lambda: False, chance.uniform(0, 0.1))  # any phase of the poses
            del commands[:], speeds[:-1], rig.track[:-1]
            began = monotonic()
            causes[name](mission)
            outcome = mission.wait()
            rig.client.spin_until(lambda: False, 1.5)
            assert outcome.code is not Code.OK
            delays.append((braking_seen(speeds) if silent else rest_commanded(commands)) - began)
            if name.startswith(("SIGINT", "SIGTERM", "SIGKILL")):  # or it would not be restarted
                rig.stack.processes[name.split()[-1]].wait(10)
            codes.add(outcome.code.name)
            entered += "pit" in rig.visited()
        figures = f"median {np.median(delays):.2f} s, worst {max(delays):.2f} s of {len(delays)}"
        print(f"{name}: {figures}, {entered} in the pit; {' or '.join(codes)}: {outcome.message}", flush=True)
    mend()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    scenes = {scene.__name__: scene for scene in (base, simulator, link)}
    parser.add_argument("scene", choices=scenes)
    parser.add_argument("--repeats", type=int, default=3, help="of each fault")
    parser.add_argument("--only", default="", help="the faults with this text in their name, such as SIGKILL")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        scenes[args.scene](write_yaml(Path(folder, "rooms.yaml"), ROOMS)) as scene,
    ):
        measure(*scene, args)


if __name__ == "__main__":
    main()
