"""Measures the nodes: latency, idle load, a storm of goals, a long patrol, and a lossy link.

./run python -m benchmarks.nodes latency | idle | storm | patrol | loss

`loss` needs root and nftables.
"""

import argparse
import os
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from time import monotonic, time

import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import Wrench
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile

from benchmarks.hosts import leave_only_the_executor, on_host, two_hosts
from benchmarks.rig import ROOMS, Rig, write_parameters, write_yaml
from comp_ltl_ros.nodes.transport import robust_transport

DEMO = "F(blue & box & F(purple & sphere)) & G !white"
PATROL = "GF(blue & box) & GF(purple & sphere) & G !white"


def sending_times(rig, kind, topic):
    """Return a list that fills with the times at which DDS took a topic's messages from their publisher."""
    times = []
    rig.node.create_subscription(
        kind, topic, lambda _, info: times.append(info["source_timestamp"] / 1e9), 1000
    )
    return times


def summary(name, seconds):
    median, high, worst = 1e3 * np.percentile(seconds, [50, 99, 100])
    print(
        f"{name}: median {median:.1f} ms, 99% {high:.1f} ms, worst {worst:.1f} ms, of {len(seconds)}",
        flush=True,
    )


def latency(args, folder):
    """Pose to command, alone and beside a large plan, and goal to first command."""
    chance = np.random.default_rng(0)
    stops = [{"name": f"s{n}", "circle": [*chance.uniform(6, 40, 2).tolist(), 0.4]} for n in range(30)]
    large = {**ROOMS, "bounds": [0, 0, 41, 41], "regions": ROOMS["regions"] + stops}
    tour = " & ".join(f"F {stop['name']}" for stop in stops)
    with Rig(write_yaml(folder / "large.yaml", large), simulator="builtin") as rig:
        rig.revive()
        poses, commands = sending_times(rig, Odometry, "odom"), sending_times(rig, Wrench, "cmd_force")
        rig.send_and_speed_up("GF pickup & GF dropoff & GF dock")
        for name, planning in [
            ("pose to command", False),
            ("the same while 30-stop tours are planned", True),
        ]:
            poses.clear()
            while len(poses) < 1000:
                if planning:
                    rig.finish(rig.client.send(tour, plan_only=True))
                else:
                    rig.run_for(1)
            summary(name, np.array(commands)[np.searchsorted(commands, poses[:-2])] - poses[:-2])
    with Rig("paper_arena", simulator="builtin") as rig:
        rig.revive()
        commands, delays = sending_times(rig, Wrench, "cmd_force"), []
        for _ in range(30):
            rig.reset()
            rig.client.spin_until(lambda: False, 0.3 + chance.uniform(0, 0.05))
            commands.clear()
            sent = time()
            rig.client.send(DEMO)
            rig.until(lambda: commands)
            delays.append(commands[0] - sent)
        print(f"first goal to first command: {1e3 * delays[0]:.1f} ms")
        summary("goal to first command", delays)


def megabytes(pid):
    """Return a process's memory that no file backs."""
    return round(int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) / 1e3, 1)


def usage(rig):
    """Return each node's processor seconds and megabytes."""
    found = {}
    for name, process in rig.stack.processes.items():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        found[name] = seconds, megabytes(process.pid)
    return found


def idle(args, folder):
    for robot in ("ball", "diff_drive"):
        with Rig("paper_arena", simulator="builtin", robot=robot) as rig:
            rig.revive()
            rig.finish(rig.client.send("F purple"))
            before, began = usage(rig), monotonic()
            rig.run_for(20)
            shares = {
                name: (now[0] - before[name][0]) / (monotonic() - began) for name, now in usage(rig).items()
            }
            print(robot, {name: f"{share:.1%}" for name, share in shares.items()}, flush=True)


def storm(args, folder):
    """Goals with random cancels and take-overs. The server's own status topic must show one ending each."""
    chance, endings = random.Random(0), {}

    def note(array):
        for goal in array.status_list:
            if goal.status >= GoalStatus.STATUS_SUCCEEDED:
                endings.setdefault(bytes(goal.goal_info.goal_id.uuid), set()).add(goal.status)

    with Rig("paper_arena", simulator="builtin", speed=2) as rig:
        qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        rig.node.create_subscription(GoalStatusArray, "execute_ltl/_action/status", note, qos)
        rig.revive()
        missions = []
        for _ in range(args.goals):
            formula = chance.choice(
                [DEMO, PATROL, "F purple", "F blue", "true", "F nowhere", "F blue & G !blue"]
            )
            missions.append(rig.client.send(formula, plan_only=chance.random() < 0.1))
            rig.client.spin_until(
                lambda: False, chance.choice([0, 0, 0.01, 0.05, 0.3, 0.6]) * chance.random()
            )
            if chance.random() < 0.3:
                chance.choice(missions[-3:]).cancel()
        rig.client.stop()
        rig.client.spin_until(lambda: all(m.outcome for m in missions) and len(endings) == len(missions), 10)
        print(Counter(mission.outcome.code.name if mission.outcome else "lost" for mission in missions))
        print(len(endings), "goals ended,", sum(len(seen) > 1 for seen in endings.values()), "of them twice")


def patrol(args, folder):
    parameters = write_parameters(folder / "params.yaml", give_up=30)  # a busy machine must not end it
    with Rig("paper_arena", simulator="builtin", speed=args.speed, params_file=parameters) as rig:
        rig.revive()
        mission, strayed = rig.send_and_speed_up(PATROL), set()
        rig.until(lambda: mission.progress)
        began = rig.track[-1][0]
        rig.node.destroy_subscription(rig.command_feed)  # watching less leaves the nodes more of the machine
        for part in range(1, 9):
            while mission.outcome is None and rig.track[-1][0] - began < args.hours * 3600 * part / 8:
                del rig.track[:-1]
                rig.run_for(10)
                strayed |= {title for title in rig.visited() if "white" in title}
            memory = {name: size for name, (_, size) in usage(rig).items()}
            hours = (rig.track[-1][0] - began) / 3600
            print(f"{hours:.2f} h, lap {mission.progress.lap}, MB: {memory}", flush=True)
        mission.cancel()
        outcome = mission.wait()
        print(
            outcome.message, f"after {outcome.replans} replans; forbidden regions entered: {sorted(strayed)}"
        )


def loss(args, folder):
    """Missions with the executor on one host, the planner and the labeler on another, and packets lost."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    rule = f'iifname "wire" numgen random mod 100 < {args.percent} drop'
    table = f"table ip loss {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}"
    with (
        two_hosts() as (robot, desk),
        on_host(robot),
        robust_transport(),  # for the client, as in `comp-ltl send`
        Rig(write_yaml(folder / "rooms.yaml", ROOMS), simulator="builtin", discovery="SUBNET") as rig,
    ):
        leave_only_the_executor(rig, desk)
        rig.finish(rig.client.send("F pickup"))
        for host in (robot, desk):
            subprocess.run(["ip", "netns", "exec", host, "nft", table], check=True)
        endings, times = Counter(), []
        for number in range(args.missions):
            began = monotonic()
            outcome = rig.client.send("F pickup" if number % 2 else "F dropoff").wait()
            endings[outcome.message or outcome.code.name] += 1
            times.append(monotonic() - began)
        print(dict(endings))
        summary("a mission", times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = {measure.__name__: measure for measure in (latency, idle, storm, patrol, loss)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--goals", type=int, default=1000)
    parser.add_argument("--hours", type=float, default=8.0, help="of simulated patrol")
    parser.add_argument("--speed", type=float, default=30.0, help="of the simulator in the patrol")
    parser.add_argument("--percent", type=int, default=10, help="of the packets that the link loses")
    parser.add_argument("--missions", type=int, default=100, help="over the lossy link")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[args.measure](args, Path(folder))


if __name__ == "__main__":
    main()
