"""TD3 updates a second beside Stable-Baselines3's, with the same sizes, on one device.

pip install stable-baselines3
python -m benchmarks.updates [--device cuda] [--worlds FILE.npz]

With --worlds it writes the worlds to that file, or if the file exists reads them from it. A machine that
reads them needs no ROS, Spot or Gazebo.
"""

import argparse
import statistics
import time
from pathlib import Path

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger

from comp_ltl_ros.skills.networks import ACTIONS, HIDDEN
from comp_ltl_ros.skills.observation import FEATURES
from comp_ltl_ros.training.environment import Environment, Worlds
from comp_ltl_ros.training.td3 import BATCH, TD3, Replay
from comp_ltl_ros.training.trainer import ROBOTS, Trainer
from comp_ltl_ros.training.worlds import build_worlds
from comp_ltl_ros.world.robot import Robot

UPDATES, REPEATS, STEPS = 200, 7, 100


class Spaces(gymnasium.Env):
    """Tells Stable-Baselines3 the sizes. It is never stepped: both learners get the same transitions."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (FEATURES,))
    action_space = gymnasium.spaces.Box(-1, 1, (ACTIONS,))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--worlds", type=Path)
    parser.add_argument("--threads", type=int, default=2, help="for both learners")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    if args.worlds and args.worlds.exists():
        worlds = Worlds(**np.load(args.worlds))
    else:
        worlds = build_worlds(500, (0.2, 0.2), 0)
        if args.worlds:
            np.savez(args.worlds, **worlds._asdict())

    sizes = {"batch_size": BATCH, "buffer_size": ROBOTS * STEPS, "policy_kwargs": {"net_arch": list(HIDDEN)}}
    theirs = stable_baselines3.TD3("MlpPolicy", Spaces(), device=args.device, **sizes)
    theirs.set_logger(Logger(None, []))
    ours, replay = TD3(args.device), Replay(ROBOTS, STEPS, args.device)
    environment = Environment(worlds, Robot("differential"), ROBOTS, args.device)
    for _ in range(STEPS):
        features, actions = (
            environment.features.clone(),
            torch.rand(ROBOTS, ACTIONS, device=args.device) * 2 - 1,
        )
        outcome = environment.step(actions)
        replay.add(features, actions, outcome.reward, outcome.ended, environment.features)
        columns = features, environment.features, actions, outcome.reward, outcome.ended
        for row in zip(*(column.cpu().numpy() for column in columns), strict=True):
            theirs.replay_buffer.add(*row, [{}])
    trainer = Trainer(TD3(args.device), worlds, Robot("differential"))

    @torch.inference_mode()
    def update():
        for _ in range(UPDATES // 2):
            ours.update_twice(replay)

    work = {
        "Stable-Baselines3, updates only": lambda: theirs.train(UPDATES, BATCH),
        "ours, updates only": update,
        "ours, with the worlds stepped too": torch.inference_mode()(lambda: trainer.train(UPDATES, 0.5)),
    }
    rates = {name: [] for name in work}
    for _ in range(REPEATS):
        for name, run in work.items():
            began = time.perf_counter()
            run()
            if args.device.type == "cuda":
                torch.cuda.synchronize()
            rates[name].append(UPDATES / (time.perf_counter() - began))
    for name, measured in rates.items():
        print(f"{name}: {statistics.median(measured):.0f} a second")


if __name__ == "__main__":
    main()
