"""A regulated pure-pursuit controller, which needs no training."""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.control.controller import PERIOD, Scene
from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.world.dynamics import Command, State, clip, drag
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats

SLOWEST = 0.08  # of top speed


class Settings(NamedTuple):
    look_ahead: float = 0.08  # metres, at rest
    look_time: float = 0.12  # seconds of travel added to it
    deviation: float = 0.02  # metres by which a corner may be rounded; sets the speed there
    braking: float = 0.7  # share of the robot's brakes that the speed profile counts on
    gain: float = 6.0  # per second, on the error of velocity or heading
    turn_on_spot: float = 0.8  # radians of heading error


class PurePursuit:
    """A `Controller` that steers at a point ahead on the path, and slows for corners and the end."""

    def __init__(self, robot: Robot, settings: Settings | None = None) -> None:
        self.limits, self._settings = robot, settings or Settings()

    def set_corridors(self, tracker: PathTracker) -> None:
        self._tracker = tracker
        self._paths = [np.array([1, 1j]) @ corridor.samples for corridor in tracker.corridors]
        self._speeds = [speed_profile(self.limits, path, self._settings) for path in self._paths]

    def observe(self, scene: Scene) -> None:
        self._scene = scene

    def values(self) -> Floats:
        return -np.array([self._tracker.distance_left(n, self._scene.state) for n in range(len(self._paths))])

    def commands(self, index: int, nudge: Floats | None) -> Iterator[Command]:
        """The point steered at waits at the goal, until the robot is through the portal and may drive on."""
        settings, state, path = self._settings, self._scene.state, self._paths[index]
        corridor, nearest = self._tracker.corridors[index], self._tracker.sample(index)
        here, samples = complex(state.x, state.y), np.arange(len(path))
        along = (
            nearest + ((here - path[nearest]) * np.conj(path[nearest + 1] - path[nearest])).real / SPACING**2
        )
        along = min(max(along, nearest - 0.5), nearest + 0.5)
        ahead = along + (settings.look_ahead + settings.look_time * state.speed) / SPACING
        if corridor.exact or not self._scene.entered[index]:
            ahead = min(ahead, corridor.goal)
        speed = np.interp([along, along + state.speed * PERIOD / SPACING], samples, self._speeds[index]).min()
        carrot = corridor.terrain.traffic.not_behind(
            complex(np.interp(ahead, samples, path)), self._scene.marks
        )
        yield steer(self.limits, state, carrot - here, float(speed), settings)


def speed_profile(robot: Robot, path: np.ndarray, settings: Settings) -> Floats:
    """Return the highest speed at each sample that leaves time to slow for the corners and the end."""
    span, samples = max(settings.look_ahead / SPACING, 1), np.arange(len(path))
    before, after = (
        path - np.interp(samples - span, samples, path),
        np.interp(samples + span, samples, path) - path,
    )
    half = np.cos(np.angle(after * before.conj() + 1e-12) / 2)
    radius = settings.deviation * half / (1 - half + 1e-9)
    speeds = np.sqrt(robot.max_acceleration * radius)
    if robot.drive != "force":
        speeds = np.minimum(speeds, robot.max_turn_rate * radius)
    speeds[after == 0] = 0  # the path ends here, or is known no further
    speeds = speeds.clip(SLOWEST * robot.max_speed, robot.max_speed).tolist()
    for index in reversed(range(len(speeds) - 1)):
        brakes = robot.max_acceleration + (robot.drive == "force") * drag(robot) * speeds[index + 1]
        speeds[index] = min(
            speeds[index], math.sqrt(speeds[index + 1] ** 2 + 2 * settings.braking * brakes * SPACING)
        )
    return np.array(speeds)


def steer(robot: Robot, state: State, carrot: complex, speed: float, settings: Settings) -> Command:
    if robot.drive == "force":
        return force_for(robot, state, speed * carrot / (abs(carrot) + 1e-9), settings)
    error = cmath.phase(carrot * cmath.rect(1, -state.yaw))
    quickest = math.sqrt(2 * settings.braking * robot.max_turn_acceleration * abs(error))
    if abs(error) > settings.turn_on_spot:
        return drive_command(robot, state, 0.0, math.copysign(quickest, error), settings)
    curvature = 2 * math.sin(error) / (abs(carrot) + 1e-9)
    speed = min(speed, robot.max_turn_rate / (abs(curvature) + 1e-9))
    turn_rate = clip(speed * curvature + (1 - speed / robot.max_speed) * settings.gain * error, quickest)
    return drive_command(robot, state, speed, turn_rate, settings)


def force_for(robot: Robot, state: State, velocity: complex, settings: Settings) -> Command:
    """Return the force that brings a robot to a velocity."""
    force = drag(robot) * velocity + settings.gain * (velocity - complex(state.vx, state.vy))
    return force.real, force.imag


def drive_command(robot: Robot, state: State, speed: float, turn_rate: float, settings: Settings) -> Command:
    """Return the command for a forward speed and a turn rate, of a differential or a thrust drive."""
    if robot.drive == "differential":
        return speed, turn_rate
    heading = cmath.rect(1, state.yaw)
    return (complex(*force_for(robot, state, speed * heading, settings)) / heading).real, turn_rate
