"""Observations as tensor operations, for training on CUDA. `observe_cpu` explains the features."""

import torch
from torch import Tensor

from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.edges import PORTAL, WALL
from comp_ltl_ros.control.guard import WEAKEST_BRAKES
from comp_ltl_ros.control.tracker import SEARCH_WINDOW
from comp_ltl_ros.skills import observation as o
from comp_ltl_ros.skills.observation import FAR, Observation, Situation
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.rays import Segments


class TorchObserver:
    """Holds its constants on the device, so that a call copies nothing from the host."""

    def __init__(self, device: torch.device) -> None:
        self._ray_angles = torch.tensor(o.RAY_ANGLES, dtype=torch.float32, device=device)
        self._scales = torch.tensor(o.LOOK_SCALES, dtype=torch.float32, device=device)
        self._look_ahead = torch.tensor(o.LOOK_AHEAD, device=device)
        self._own_leg = torch.tensor([True, *[False] * (len(o.LOOK_AHEAD) - 2), True], device=device)
        self._window = torch.arange(*SEARCH_WINDOW, device=device)

    def track(self, samples: Tensor, state: Tensor, sample: Tensor, first: Tensor, goal: Tensor) -> Tensor:
        near = (sample[:, None] + self._window).clamp(first[:, None], goal[:, None])
        gaps = (samples[:, near] - state[:2, :, None]).square().sum(0)
        return near.gather(1, gaps.argmin(1, keepdim=True))[:, 0]

    def observe(self, now: Situation) -> Observation:
        state, (acceleration, turn_rate, turn_acceleration) = State(*now.state), now.limits
        ahead = now.nearest[:, None] + self._look_ahead
        ahead = torch.where(self._own_leg, ahead.minimum(now.goal[:, None]), ahead)
        path_x, path_y = now.samples[:, ahead] - now.state[:2, :, None]
        left = path_x[:, 0].hypot(path_y[:, 0]) + SPACING * (now.goal - ahead[:, 0])
        heading = path_y[:, 0].arctan2(path_x[:, 0]) if now.drive == o.FORCE else state.yaw
        if now.drive == o.THRUST:
            heading = heading + torch.pi * (path_x[:, 0] * heading.cos() + path_y[:, 0] * heading.sin() < 0)

        edges = Segments(*now.edges.unbind(1)).seen_from(state.x[:, None], state.y[:, None])
        nearest, solid = torch.stack(edges.nearest_points()), now.roles == WALL
        clearance, to_wall = _nearest(nearest, solid)
        portal_gap, to_portal = _nearest(nearest, now.roles == PORTAL)

        walls = edges._replace(x=edges.x + 2 * FAR * ~solid)
        stop_angle, stop_distance = _stopping(now, state)
        angles = torch.cat([heading[:, None] + self._ray_angles, stop_angle[:, None]], 1)
        cos, sin = angles.cos(), angles.sin()
        inverse = walls.inverse_ranges(cos, sin, torch)
        path = Segments(0.0, 0.0, cos[:, -1:] * stop_distance[:, None], sin[:, -1:] * stop_distance[:, None])
        overshoot = stop_distance - 1 / (inverse[:, -1] + 1 / FAR)
        braking = _path_clearance(walls, path).minimum(clearance).minimum(-overshoot)

        side = 1.0 - 2.0 * now.entered
        near = [now.state[3:5], to_wall * (-5 * clearance).exp(), to_portal * (-3 * portal_gap).exp() * side]
        x, y = torch.cat([torch.stack(near, 2), torch.stack([path_x, path_y]) * self._scales], 2)
        shrink = o.LONGEST_VECTOR / x.hypot(y).clamp(min=o.LONGEST_VECTOR)
        cos, sin = heading.cos()[:, None] * shrink, heading.sin()[:, None] * shrink
        near_goal = now.exact * (-1.5 * left).exp()
        too_shallow = portal_gap * side + now.depth
        inward = ((now.state[3:5] * to_portal).sum(0) * side).clamp(min=0)
        slide = inward**2 / (2 * acceleration * (1 + o.DRAG_HELP * inward * (now.drive != o.DIFFERENTIAL)))
        scalars = [
            2 * (-15 * clearance).exp(),
            2 * (-15 * braking.clamp(min=0)).exp(),
            (5 * braking).clamp(-2, 0),
            stop_distance,
            (-20 * portal_gap).exp() * side,
            (30 * too_shallow).tanh() - 1,
            1.0 * now.entered,
            near_goal,
            near_goal * (20 * (state.vx * path_y[:, -1] - state.vy * path_x[:, -1])).clamp(-2, 2),
            now.rests * (-left).exp(),
            2 * (-2 * left).exp(),
            state.turn_rate / turn_rate,
            (acceleration / 1.5).log() / 2,
            (turn_rate / 2).log() / 2,
            (turn_acceleration / 4).log() / 2,
            now.exact * ((10 * (too_shallow - slide)).tanh() - 1),
            25 * now.mass_offset * (heading - state.yaw).cos(),
        ]
        closeness = (2 * inverse[:, :-1] / (inverse[:, :-1] + 5) - 2 / (1 + 5 * o.RANGE)).clamp(min=0)
        features = torch.cat([closeness, x * cos + y * sin, y * cos - x * sin, torch.stack(scalars, 1)], 1)
        return Observation(features, heading, left, path_x[:, 1].hypot(path_y[:, 1]), portal_gap, braking)


def _nearest(points: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distance and the direction to the nearest of the chosen (2, n, k) points."""
    gap, index = torch.where(chosen, torch.hypot(*points), FAR).min(1)
    return gap, points.take_along_dim(index[None, :, None], 2)[..., 0] / (gap + 1e-6)


def _stopping(now: Situation, state: State) -> tuple[Tensor, Tensor]:
    acceleration, turn_rate, turn_acceleration = now.limits
    distance = state.speed**2 / (2 * WEAKEST_BRAKES * acceleration)
    if now.drive == o.DIFFERENTIAL:
        turn = 0.6 * state.turn_rate * (o.REACTION + state.turn_rate.abs() / (2 * turn_acceleration))
        return state.vy.arctan2(state.vx) + turn, o.REACTION * state.speed + distance
    distance = o.REACTION * state.speed + distance / (1 + o.DRAG_HELP * state.speed)
    if now.drive == o.THRUST:
        distance += 0.3 * (state.vy * state.yaw.cos() - state.vx * state.yaw.sin()).abs() / turn_rate
    return state.vy.arctan2(state.vx), distance


def _path_clearance(walls: Segments, path: Segments) -> Tensor:
    pairs = (
        (path, walls.x, walls.y),
        (path, walls.x + walls.dx, walls.y + walls.dy),
        (walls, path.dx, path.dy),
    )
    return torch.cat([torch.hypot(*lines.seen_from(x, y).nearest_points()) for lines, x, y in pairs], 1).amin(
        1
    )
