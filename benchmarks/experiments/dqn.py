"""A goal-conditioned DQN for the video game. It learns `reach` from pixels, rewards and nothing else."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.experiments.grid import DIRECTIONS
from benchmarks.experiments.video_world import BOARD, OBJECTS, PIXELS, SIDE, random_layouts, render
from comp_ltl_ros.logic.minimum_violation import geometric_hierarchy

REWARDS = geometric_hierarchy(eta=30, step=-0.1, goal=2.0)  # entering another object costs 30 steps
UPDATES = 1500
GAMES = 16  # played at once, one step each for every update
BATCH = 32
EXPLORATION = 0.5
EPISODE = 20
TARGET_PERIOD = 4
LEARNING_RATE = 3e-3

_PATCH = PIXELS // SIDE
_PATCH_PIXELS = (np.arange(SIDE)[:, None] * PIXELS / SIDE + np.arange(_PATCH)).round().astype(int)
_PATCHES = (_PATCH_PIXELS[:, None, :, None] * PIXELS + _PATCH_PIXELS[None, :, None, :]).ravel()
_OFFSETS = [SIDE * down + across for down, across in DIRECTIONS]
_SWEEPS, _DOUBLINGS, _UNREACHED = 24, 3, -10.0


class Prediction(NamedTuple):
    """`player` is a chance for each cell. The rest have the shape (pictures, goals or 1, actions)."""

    value: torch.Tensor
    reward: torch.Tensor
    ends: torch.Tensor  # a logit
    moves: torch.Tensor  # a logit
    player: torch.Tensor


class ReachNetwork(nn.Module):
    """Pictures to (pictures, goals, actions) values, by value propagation.

    Built in are the size of a cell and that an action leads to one of its four neighbours. What a wall, the
    player, a goal and a thing to avoid look like, and what each costs, is learned.
    """

    def __init__(self):
        super().__init__()
        self.cell = nn.Sequential(
            nn.Linear(3 * _PATCH**2, 64), nn.ReLU(), nn.Linear(64, 2 + 2 * len(OBJECTS))
        )
        self.bump = nn.Parameter(torch.zeros(()))

    def forward(self, pictures):
        return self.predict(_patches(pictures)).value

    def predict(self, patches):
        seen = 4 * self.cell(patches - patches.mean(0))
        player, passable, ends, toll = seen.split([1, 1, len(OBJECTS), len(OBJECTS)], -1)
        player, moves = player.softmax(0), passable.sigmoid().detach()
        reward, ends = -functional.softplus(toll / 2 - 2), ends - 3

        def at_player(maps):
            return (maps * player.detach()).sum(1).permute(1, 2, 0)

        beside = _beside(_propagate(reward, (-ends).sigmoid(), moves))
        value = torch.lerp(beside.amax(0) + self.bump, beside, _beside(moves))
        reward = torch.lerp(self.bump, _beside(reward), _beside(moves))
        return Prediction(*map(at_player, (value, reward, _beside(ends), _beside(passable))), player[..., 0])


def _patches(pictures):
    """Cut pictures into (cells, pictures, colour values)."""
    pixels = pictures.reshape(len(pictures), -1, 3).take(_PATCHES, axis=1)
    return torch.from_numpy(pixels).view(len(pictures), SIDE * SIDE, -1).transpose(0, 1).contiguous() / 255


def _beside(maps):
    """Return what lies in each direction from each cell. Cells come first, row by row."""
    return torch.stack([maps.roll(-offset, 0) for offset in _OFFSETS])


def _propagate(reward, goes_on, passable):
    """Return the value of stepping onto each cell: its reward, and a share of its best neighbour's value."""
    reward, goes_on = torch.lerp(torch.tensor(_UNREACHED), reward, passable), goes_on * passable
    with torch.no_grad():
        value = torch.full_like(reward, _UNREACHED)
        for _ in range(_SWEEPS):
            value = torch.addcmul(reward, goes_on, _beside(value).amax(0))
        cells = torch.arange(len(value))[:, None, None]
        onward = (cells + torch.tensor(_OFFSETS)[_beside(value).max(0).indices]) % len(value)
    # Adding up along the best ways, in doubling strides, gives the gradient far sooner than the sweeps would.
    for _ in range(_DOUBLINGS):
        reward = reward + goes_on * reward.gather(0, onward)
        goes_on, onward = goes_on * goes_on.gather(0, onward), onward.gather(0, onward)
    return reward + goes_on * value.gather(0, onward)


def train(seed, updates=UPDATES):
    """Q-learning, undiscounted, with replay and a target network. Every step teaches all six goals."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = ReachNetwork()
    target = copy.deepcopy(network)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    # The replay holds layouts, which are drawn again when sampled, since pictures would take gigabytes.
    before, after = np.zeros((2, updates * GAMES, len(OBJECTS) + 1), np.int64)
    taken = np.zeros(updates * GAMES, np.int64)
    entries = [0]  # steps onto an object are rare, so they get a third of each batch
    games, goals, rows = (
        random_layouts(random, GAMES),
        random.integers(len(OBJECTS), size=GAMES),
        np.arange(GAMES),
    )

    for update in range(updates):
        with torch.no_grad():
            greedy = network(render(games))[rows, goals].argmax(-1).numpy()
        explores = random.random(GAMES) < EXPLORATION
        actions = np.where(explores, random.integers(len(DIRECTIONS), size=GAMES), greedy)
        slots = update * GAMES + rows
        before[slots], taken[slots] = games, actions
        games[:, -1] = BOARD.moves[games[:, -1], actions]
        after[slots] = games
        entries += slots[(games[:, :-1] == games[:, -1:]).any(axis=1)].tolist()
        over = (games[rows, goals] == games[:, -1]) | (random.random(GAMES) < 1 / EPISODE)
        games[over] = random_layouts(random, over.sum())
        goals[over] = random.integers(len(OBJECTS), size=over.sum())

        batch = random.integers(slots[-1] + 1, size=BATCH)
        batch[: BATCH // 3] = [entries[i] for i in random.integers(len(entries), size=BATCH // 3)]
        optimiser.zero_grad()
        _loss(network, target, before[batch], taken[batch], after[batch]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if update % TARGET_PERIOD == 0:
            target.load_state_dict(network.state_dict())
    return network.requires_grad_(False)


def _loss(network, target, before, actions, after):
    """The temporal-difference error, and errors in predicting the rest of what the step brought.

    With the first alone, learning settles on a constant before it finds the player or a goal.
    """
    arrives = after[:, :-1] == after[:, -1:]
    enters = arrives.any(axis=1) & (after[:, -1] != before[:, -1])
    rewards = torch.from_numpy(REWARDS.for_moving(enters[:, None] & ~arrives)).float()
    ends, under_way = torch.from_numpy(arrives).float(), torch.from_numpy(before[:, :-1] != before[:, -1:])

    seen, seen_next = _patches(render(before)), _patches(render(after))
    with torch.no_grad():
        wanted = rewards + (1 - ends) * target.predict(seen_next).value.amax(-1)
    *heads, player = network.predict(seen)
    value, reward, ending, moving = (head[np.arange(len(actions)), :, actions] for head in heads)
    change = (seen_next - seen).abs().mean(-1)  # the player is what moves
    moved = change.any(0)
    return (
        functional.smooth_l1_loss(value[under_way], wanted[under_way])
        + functional.smooth_l1_loss(reward[under_way], rewards[under_way], beta=0.2)
        + functional.binary_cross_entropy_with_logits(ending[under_way], ends[under_way])
        + functional.binary_cross_entropy_with_logits(moving[:, 0], moved.float())
        - ((player * change).sum(0)[moved] + 1e-6).log().sum() / len(actions)
    )
