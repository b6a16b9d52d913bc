"""The training loop. It needs only torch and prebuilt worlds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from comp_ltl_ros.training.environment import CAUTION, Environment, Worlds
from comp_ltl_ros.training.td3 import RETURN_STEPS, TD3, Replay
from comp_ltl_ros.world.robot import Robot

ROBOTS = 256
REPLAY_STEPS = 2000
WARM_UP = 100  # steps of every robot before the first update
UPDATES_PER_ROUND = 2
LEARNING_RATES = (1.5e-3, 3e-5)  # at the start and at the end
EXPLORATION = (0.4, 0.1)
FIRST_STRICTNESS = 0.2  # a clumsy robot that paid in full for every close pass would learn to stand still


class Score(NamedTuple):
    """How the legs driven over some stretch ended, and what a step cost on average."""

    legs: int
    arrived: float
    crashed: float
    stalled: float
    reward: float


class Tally:
    """Sums outcomes on the device, so that reading them can be rare."""

    def __init__(self, device: torch.device) -> None:
        self._sums = torch.zeros(5, device=device)

    def add(self, reward: Tensor, *endings: Tensor) -> None:
        self._sums += torch.stack([*endings, reward, torch.ones_like(reward)]).sum(1)

    def take(self) -> Score:
        """Return the score since the last call."""
        *endings, reward, steps = self._sums.tolist()
        self._sums.zero_()
        arrived, crashed, stalled = (count / max(sum(endings), 1) for count in endings)
        return Score(round(sum(endings)), arrived, crashed, stalled, reward / max(steps, 1))


class Trainer:
    """Alternates a step of every robot with two updates. On CUDA such a round is one captured graph."""

    def __init__(self, learner: TD3, worlds: Worlds, robot: Robot) -> None:
        device = learner.learning_rate.device
        self._learner, self._caution = learner, CAUTION[robot.drive]
        self._environment = Environment(worlds, robot, ROBOTS, device)
        self._replay = Replay(ROBOTS, REPLAY_STEPS, device)
        self._tally = Tally(device)
        # Some robots explore boldly and some hardly at all, so that the critic sees both.
        self._boldness = torch.linspace(0.2, 1.8, ROBOTS, device=device)[:, None]
        self._exploration = torch.tensor(EXPLORATION[0], device=device)
        self._environment.strictness.fill_(FIRST_STRICTNESS)
        for _ in range(RETURN_STEPS + WARM_UP):
            self._collect()
        self._round = _captured(self._plain_round) if device.type == "cuda" else self._plain_round

    def train(self, updates: int, progress: float) -> Score:
        """Make that many updates, with the rates due at a point between 0 and 1 of the whole run."""
        remaining = (1 + math.cos(math.pi * progress)) / 2
        self._learner.learning_rate.fill_(
            LEARNING_RATES[1] + (LEARNING_RATES[0] - LEARNING_RATES[1]) * remaining
        )
        self._exploration.fill_(EXPLORATION[1] + (EXPLORATION[0] - EXPLORATION[1]) * remaining)
        self._environment.strictness.fill_(min(FIRST_STRICTNESS + 1.6 * progress, 1.0))
        for _ in range(updates // UPDATES_PER_ROUND):
            self._round()
        return self._tally.take()

    def _plain_round(self) -> None:
        self._collect()
        self._learner.update_twice(self._replay, self._caution)

    def _collect(self) -> None:
        features = self._environment.features.clone()
        actions = self._learner.act(features)
        actions.addcmul_(torch.randn_like(actions), self._exploration * self._boldness).clamp_(-1, 1)
        outcome = self._environment.step(actions)
        self._replay.add(features, actions, outcome.reward, outcome.ended, self._environment.features)
        self._tally.add(outcome.reward, outcome.arrived, outcome.crashed, outcome.stalled)


def evaluate(learner: TD3, worlds: Worlds, robot: Robot, steps: int = 400, variety: float = 0.0) -> Score:
    """Drive the actor with no exploration and no guard."""
    device = learner.learning_rate.device
    environment, tally = Environment(worlds, robot, 512, device, variety), Tally(device)
    for _ in range(steps):
        outcome = environment.step(learner.act(environment.features))
        tally.add(outcome.reward, outcome.arrived, outcome.crashed, outcome.stalled)
    return tally.take()


def _captured(work: Callable[[], None]) -> Callable[[], None]:
    """Return a function that replays the work as a CUDA graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # libraries set themselves up on first use, which cannot be captured
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay
