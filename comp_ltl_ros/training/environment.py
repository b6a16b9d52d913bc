"""Many robots at once on prebuilt legs, as tensors on one device.

A step has fixed shapes, reads nothing back from the device and changes its tensors in place, so that it can
be captured in a CUDA graph.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from comp_ltl_ros.control.arrival import RESTING_SPEED
from comp_ltl_ros.control.corridor import PREVIEW, SPACING
from comp_ltl_ros.control.edges import OPEN, PORTAL, WALL
from comp_ltl_ros.control.tracker import track
from comp_ltl_ros.skills import observe_cpu
from comp_ltl_ros.skills.observation import DRIVES, FAR, Observation, Situation, command_of
from comp_ltl_ros.skills.scaling import ACCELERATIONS, TURN_ACCELERATIONS, TURN_RATES
from comp_ltl_ros.training.observe_torch import TorchObserver
from comp_ltl_ros.world.dynamics import State, step
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.robot import Robot

BLOCK = 8  # samples that share one list of nearest edges
STEP = 0.1  # scaled seconds, so metres at top speed
DISCOUNT = 0.97

# Rewards are in metres. Driving straight at the goal at top speed earns 0.
STANDING_STILL = -STEP / (1 - DISCOUNT)
CRASH = -4.0
TOO_NEAR = 0.02  # closing in on a wall within this many metres is a crash, since the guard would step in
# A ball can push sideways at once, so it needs less clearance, and its close passes and crashes weigh less.
WANTED_CLEARANCE = {"force": 0.04, "differential": 0.07, "thrust": 0.07}  # metres; less than that costs
CAUTION = {"force": 0.3, "differential": 1.0, "thrust": 1.0}
ON_PORTAL = 0.025  # metres; a step this near costs more, so that a portal is crossed briskly and squarely
PROGRESS_TIMEOUT = 60  # steps without progress after which an episode ends
RETRIES = 0.7  # the share of failed episodes that are followed by another just before the same spot

OTHER_ROBOTS = 0.6  # the share of episodes driven with random limits
DYNAMICS_ERROR = 0.2
POSITION_NOISE = 0.002


class Worlds(NamedTuple):
    """Legs laid end to end, as arrays or tensors. One that does not end at rest goes on into the next."""

    samples: Any  # (samples, 2)
    room: Any  # (samples,) the radius within which a robot may start there
    edges: Any  # (blocks, 4, EDGES)
    roles: Any  # (blocks, EDGES)
    goal: Any  # (legs,) counted from the leg's first sample
    rests: Any  # (legs,), and the next two likewise, as in a `Situation`
    exact: Any
    depth: Any


class Outcome(NamedTuple):
    """What one step brought each robot."""

    reward: Tensor
    ended: Tensor  # the robot has been put down somewhere new
    arrived: Tensor  # at the end of a leg
    crashed: Tensor
    stalled: Tensor


class CompiledObserver:
    """Runs on CPU tensors the very code that drives the robot."""

    def track(self, *tensors: Tensor) -> Tensor:
        return torch.from_numpy(track(*(tensor.numpy() for tensor in tensors)))

    def observe(self, now: Situation) -> Observation:
        arrays = Situation(now.drive, now.mass_offset, *(tensor.numpy() for tensor in now[2:]))
        return Observation(*map(torch.from_numpy, observe_cpu.observe(arrays)))


def _limits_of(robot: Robot) -> tuple[float, float, float]:
    return robot.max_acceleration, robot.max_turn_rate, robot.max_turn_acceleration


class Environment:
    """Robots of one drive, scaled to a top speed of 1. With no `variety` all are exactly `robot`."""

    def __init__(
        self, worlds: Worlds, robot: Robot, count: int, device: torch.device, variety: float = 1.0
    ) -> None:
        self._worlds = worlds = Worlds(*(torch.as_tensor(array, device=device) for array in worlds))
        self._drive, self._mass_offset, self._variety = robot.drive, robot.mass_offset, variety
        self._observer = CompiledObserver() if device.type == "cpu" else TorchObserver(device)
        self._samples = worlds.samples.T.contiguous()
        lengths, blocks = worlds.goal + 1 + PREVIEW, worlds.goal // BLOCK + 1
        self._first, self._first_block = lengths.cumsum(0) - lengths, blocks.cumsum(0) - blocks
        self._goal = self._first + worlds.goal
        self._starts = self._start_samples(lengths)
        self._leg_of = torch.repeat_interleave(lengths)
        self._own = torch.tensor(_limits_of(robot), device=device)[:, None]
        self._typical = torch.tensor(_limits_of(Robot(robot.drive)), device=device)[:, None]
        ranges = torch.tensor([ACCELERATIONS, TURN_RATES, TURN_ACCELERATIONS], device=device)
        self._bounds = ranges.T[..., None]
        self._shares = torch.tensor([0.0, 0.5, 1.0], device=device).view(3, 1, 1)  # where a move is checked
        self._powers = torch.tensor([[2.0], [1.0], [2.0]], device=device)  # of speed, in each limit

        self.strictness = torch.tensor(1.0, device=device)  # how much discomfort counts
        self._state = torch.zeros(6, count, device=device)
        self._limits = torch.ones(5, count, device=device)  # the model's three, and two errors
        self._nearest, self._waited = torch.zeros(2, count, dtype=torch.long, device=device)
        self._entered = torch.zeros(count, dtype=torch.bool, device=device)
        self._heading, self._left, self._least_left = torch.zeros(3, count, device=device)
        self._restart(~self._entered, self._entered)
        first = self._observe()
        self.features: Tensor = first.features
        self._least_left.copy_(first.distance_left)

    def step(self, actions: Tensor) -> Outcome:
        """Move every robot, and put down afresh those whose episode ends."""
        before, leg = State(*self._state), self._leg_of[self._nearest]
        after = self._moved(before, actions)
        entered, crashed, deep, through = self._passage(leg, before, after)
        rests = self._worlds.rests[leg]
        arrived = deep & ~crashed & (~rests | (after.speed < RESTING_SPEED))
        stalled = (self._waited > PROGRESS_TIMEOUT) & ~arrived & ~crashed
        ended, goes_on = crashed | stalled | (arrived & rests), arrived & ~rests

        leg = leg + goes_on
        left_before = self._left + goes_on * SPACING * self._worlds.goal[leg]
        self._state.copy_(torch.stack(after))
        self._entered.copy_(torch.where(goes_on, through, entered))
        sample = torch.where(goes_on, self._first[leg], self._nearest)
        self._nearest.copy_(
            self._observer.track(self._samples, self._state, sample, self._first[leg], self._goal[leg])
        )
        self._restart(ended, crashed | stalled)
        seen = self._observe()
        self.features.copy_(seen.features)

        progressed = ended | goes_on | (seen.distance_left < self._least_left - SPACING)
        self._least_left.copy_(torch.where(progressed, seen.distance_left, self._least_left))
        self._waited.add_(1).mul_(~progressed)
        discomfort = self.strictness * self._discomfort(seen, before, after)
        reward = left_before - seen.distance_left - STEP - discomfort
        last = (left_before - STEP - after.speed) * arrived  # what speed is left takes time to brake away
        reward = torch.where(ended, last + CRASH * crashed + STANDING_STILL * stalled, reward)
        return Outcome(reward, ended, arrived, crashed, stalled)

    def _passage(self, leg: Tensor, before: State, after: State) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Say whether a move ends past the portal, fails, gets deep enough, and leaves for the next cell."""
        table, roles = self._surroundings(leg)
        edges = Segments(*table.unbind(1)).seen_from(before.x[:, None], before.y[:, None])
        x, y = self._shares * (after.x - before.x)[:, None], self._shares * (after.y - before.y)[:, None]
        crossed, portal = edges.crossed_by(x, y), roles == PORTAL
        crossings = (crossed & portal).sum(-1) + self._entered
        gaps = torch.hypot(*edges.seen_from(x, y).nearest_points())
        depth, clearance = (gaps + FAR * ~portal).amin(-1), (gaps + FAR * (roles != WALL)).amin(-1)
        too_near = clearance[1:].amin(0) < (clearance[0] - POSITION_NOISE).clamp(max=TOO_NEAR)
        deep = (crossings == 1) & (depth > self._worlds.depth[leg])
        wall, onward = ((crossed[-1] & (roles == role)).any(-1) for role in (WALL, OPEN))
        entered, back = crossings[-1] == 1, crossings[-1] > 1
        turned_back = back & deep[1] & self._worlds.exact[leg] & ~self._worlds.rests[leg]
        crashed = wall | too_near | (back & ~turned_back) | (onward & ~entered)
        return entered, crashed, deep.any(0) | onward, onward | turned_back

    def _moved(self, state: State, actions: Tensor) -> State:
        limits: Any = self._limits  # a Robot holds tensors as well as it holds floats
        model = Robot(self._drive, 0.0, 1.0, limits[0], limits[1], limits[2], self._mass_offset)
        true = replace(
            model,
            max_acceleration=model.max_acceleration * limits[3],
            max_turn_acceleration=model.max_turn_acceleration * limits[4],
        )
        command = command_of(model, actions[:, 0], actions[:, 1], self._heading, state.yaw, torch)
        after = step(true, state, command, STEP, torch)
        noise = POSITION_NOISE * after.speed * torch.randn_like(self._state[:2])
        return after._replace(x=after.x + noise[0], y=after.y + noise[1])

    def _discomfort(self, seen: Observation, before: State, after: State) -> Tensor:
        """Return the cost of making the guard act, of passing wide of a goal, and of jerky steering."""
        tight = (1 - seen.braking_clearance / WANTED_CLEARANCE[self._drive]).clamp(0, 1)
        swerve = (after.turn_rate - before.turn_rate) / self._limits[1]
        funnel = 0.01 + 0.15 * seen.distance_left
        wide = (seen.off_path - funnel).clamp(0, 0.06) * self._worlds.exact[self._leg_of[self._nearest]]
        grazing = (1 - seen.portal_gap / ON_PORTAL).clamp(min=0)
        overshoot = -seen.braking_clearance.clamp(-0.3, 0)
        close = 0.25 * tight**2 + 2.5 * wide + 0.12 * grazing
        return CAUTION[self._drive] * close + overshoot + 0.03 * swerve**2

    def situation(self) -> Situation:
        """Return all that the robots' observations are built from."""
        leg, worlds = self._leg_of[self._nearest], self._worlds
        robots = DRIVES.index(self._drive), self._mass_offset, self._limits[:3], self._state
        corridor = self._samples, self._nearest, self._goal[leg], self._entered
        ends = worlds.rests[leg], worlds.exact[leg], worlds.depth[leg]
        return Situation(*robots, *corridor, *ends, *self._surroundings(leg))

    def _surroundings(self, leg: Tensor) -> tuple[Tensor, Tensor]:
        block = self._first_block[leg] + (self._nearest - self._first[leg]) // BLOCK
        return self._worlds.edges.index_select(0, block), self._worlds.roles.index_select(0, block)

    def _observe(self) -> Observation:
        seen = self._observer.observe(self.situation())
        self._heading.copy_(seen.heading)
        self._left.copy_(seen.distance_left)
        return seen

    def _start_samples(self, lengths: Tensor) -> Tensor:
        """Return samples to start from, about as many on a short leg as on a long one."""
        shares = torch.rand(len(lengths), 16, device=lengths.device)
        shares[:, :3] = 0  # real legs begin at their first sample
        samples = self._first[:, None] + (shares * self._worlds.goal[:, None]).long()
        samples = samples.flatten().sort().values
        return samples[self._worlds.room[samples] > 0.002]

    def _restart(self, chosen: Tensor, failed: Tensor) -> None:
        """Put the chosen robots down near a path, at rest or slow enough to stop."""
        draws = torch.rand(14, len(chosen), device=chosen.device)
        again = (torch.searchsorted(self._starts, self._nearest) - (8 * draws[12]).long()).clamp(min=1) - 1
        anywhere = torch.randint_like(self._nearest, len(self._starts))
        sample = self._starts[torch.where(failed & (draws[13] < self._variety * RETRIES), again, anywhere)]
        room = self._worlds.room[sample].clamp(max=0.4)
        offset, side, yaw = 0.95 * room * draws[0], math.tau * draws[1], math.tau * draws[2]
        x, y = self._samples[:, sample] + offset * torch.stack([side.cos(), side.sin()])

        top_speed = 2.6 * draws[4] - 0.6  # in octaves below the typical robot's
        limits = self._typical * 2 ** (top_speed * self._powers + (2.6 * draws[5:8] - 1.5) * draws[8])
        limits = torch.where(draws[3] < self._variety * OTHER_ROBOTS, limits.clamp(*self._bounds), self._own)
        if self._drive == "force":
            limits = torch.cat([limits[:1], self._typical[1:].expand(2, len(chosen))])
        errors = 1 + DYNAMICS_ERROR * self._variety * (2 * draws[9:11] - 1) ** 3  # mostly small
        speed = (2 * draws[11] - 1).clamp(min=0) * (limits[0] * (room - offset)).sqrt().clamp(max=1)
        state = torch.stack([x, y, yaw, speed * yaw.cos(), speed * yaw.sin(), torch.zeros_like(x)])

        self._state.copy_(torch.where(chosen, state, self._state))
        self._limits.copy_(torch.where(chosen, torch.cat([limits, errors]), self._limits))
        self._nearest.copy_(torch.where(chosen, sample, self._nearest))
        self._entered.logical_and_(~chosen)
