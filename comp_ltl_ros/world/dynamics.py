"""How robots move. The same functions serve floats, numpy arrays and torch tensors."""

import cmath
import math
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeAlias

Number: TypeAlias = Any  # a float, or an array or tensor with one value for each robot

# Force drive: x and y force in newtons on a mass of 1 kg, in the arena's frame.
# Differential drive: forward speed and turn rate. An omnidirectional one also takes a speed to the left.
# Thrust drive: force along the heading, on the same mass, and turn rate. It slides sideways like the first.
Command: TypeAlias = tuple[Number, ...]

BRAKING_TIME = 0.12  # seconds; a force drive that took off its last speed faster would ring when commands lag
STOPPED_SPEED = 0.01
STOPPED_TIME = 0.5  # seconds under that speed after which a robot has stopped


class Limits(Protocol):
    """What the dynamics need of a robot."""

    @property
    def drive(self) -> str: ...
    @property
    def max_speed(self) -> Number: ...
    @property
    def max_acceleration(self) -> Number: ...
    @property
    def max_turn_rate(self) -> Number: ...
    @property
    def max_turn_acceleration(self) -> Number: ...
    @property
    def max_sideways_speed(self) -> float: ...
    @property
    def mass_offset(self) -> float: ...


class State(NamedTuple):
    """Pose and velocity, both in the arena's frame. The velocity is that of the centre of mass."""

    x: Number
    y: Number
    yaw: Number = 0.0
    vx: Number = 0.0
    vy: Number = 0.0
    turn_rate: Number = 0.0

    @property
    def speed(self) -> Number:
        return (self.vx**2 + self.vy**2) ** 0.5


def clip(value: Number, limit: Number) -> Number:
    """Keep a value between -limit and limit."""
    return (abs(value + limit) - abs(value - limit)) / 2


def shorten(x: Number, y: Number, limit: Number) -> tuple[Number, Number]:
    """Scale a vector down to a length of at most `limit`."""
    length = (x * x + y * y) ** 0.5
    scale = 2 * limit / (length + limit + abs(length - limit))
    return x * scale, y * scale


def drag(robot: Limits) -> Number:
    """Return a force or thrust drive's drag in N per m/s, which is what holds it to its top speed."""
    return robot.max_acceleration / robot.max_speed


def step(robot: Limits, state: State, command: Command, dt: float, xp: ModuleType = math) -> State:
    """Return the state after holding a command for `dt` seconds. `xp` is math, numpy or torch."""
    if robot.drive == "force":
        return _slid(robot, state, *shorten(command[0], command[1], robot.max_acceleration), dt)
    turn, turn_rate = _ramped(
        state.turn_rate, clip(command[1], robot.max_turn_rate), robot.max_turn_acceleration, dt
    )
    yaw, cos, sin = state.yaw + turn, xp.cos(state.yaw + turn / 2), xp.sin(state.yaw + turn / 2)
    if robot.drive == "thrust":
        thrust = clip(command[0], robot.max_acceleration)
        swing = 2 * robot.mass_offset * xp.sin(turn / 2)  # of the centre, about the centre of mass
        turned = State(state.x + swing * sin, state.y - swing * cos, yaw, state.vx, state.vy, turn_rate)
        return _slid(robot, turned, thrust * cos, thrust * sin, dt)
    forward = state.vx * xp.cos(state.yaw) + state.vy * xp.sin(state.yaw)
    distance, forward = _ramped(forward, clip(command[0], robot.max_speed), robot.max_acceleration, dt)
    x, y = state.x + distance * cos, state.y + distance * sin
    vx, vy = forward * xp.cos(yaw), forward * xp.sin(yaw)
    if robot.max_sideways_speed:
        left = state.vy * xp.cos(state.yaw) - state.vx * xp.sin(state.yaw)
        aside, left = _ramped(left, sideways_speed(robot, command), robot.max_acceleration, dt)
        x, y, vx, vy = x - aside * sin, y + aside * cos, vx - left * xp.sin(yaw), vy + left * xp.cos(yaw)
    return State(x, y, yaw, vx, vy, turn_rate)


def sideways_speed(robot: Limits, command: Command) -> Number:
    """Return the speed to the left that a command asks for, as far as the robot has it."""
    return clip(command[2], robot.max_sideways_speed) if len(command) > 2 else 0.0


def brake(robot: Limits, state: State) -> Command:
    """Return the command that brings one robot to rest."""
    if robot.drive == "differential":
        return 0.0, 0.0
    gain = 1 / BRAKING_TIME - clip(drag(robot), 1 / BRAKING_TIME)
    if robot.drive == "force":
        return shorten(-gain * state.vx, -gain * state.vy, robot.max_acceleration)
    # Thrust acts along the heading only, so the robot also turns its nose or its tail into the slide.
    velocity = complex(state.vx, state.vy) * cmath.rect(1, -state.yaw)
    slip = cmath.phase(velocity**2) / 2 if abs(velocity) > STOPPED_SPEED else 0.0
    quickest = min(math.sqrt(robot.max_turn_acceleration * abs(slip)), robot.max_turn_rate)
    return clip(-gain * velocity.real, robot.max_acceleration), clip(slip / BRAKING_TIME, quickest)


def _slid(robot: Limits, state: State, fx: Number, fy: Number, dt: float) -> State:
    """Move a robot under a force and linear drag."""
    resistance = drag(robot)
    kept = math.e ** (-resistance * dt)
    vx, vy = (state.vx * kept + fx * (1 - kept) / resistance, state.vy * kept + fy * (1 - kept) / resistance)
    x, y = state.x + (fx * dt + state.vx - vx) / resistance, state.y + (fy * dt + state.vy - vy) / resistance
    return State(x, y, state.yaw, vx, vy, state.turn_rate)


def _ramped(speed: Number, target: Number, acceleration: Number, dt: float) -> tuple[Number, Number]:
    """Return the distance and final speed when the speed ramps to a target and stays there."""
    change = clip(target - speed, acceleration * dt)
    return (speed + change) * dt - change * abs(change) / (2 * acceleration), speed + change
