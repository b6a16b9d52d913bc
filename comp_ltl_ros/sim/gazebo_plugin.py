"""The robot's driver, as a system that Gazebo's PythonSystemLoader runs in its server."""

import json
import math
from collections import deque
from typing import Any

from comp_ltl_ros.sim import gazebo_names as names
from comp_ltl_ros.sim.base import COMMAND_TIMEOUT, REPORT_PERIOD
from comp_ltl_ros.world.dynamics import Command, State, brake, drag, shorten
from comp_ltl_ros.world.robot import Robot

sim, maths = names.gz_module("sim"), names.gz_module("math")
StateMessage, Twist = names.gz_message("Double_V"), names.gz_message("Twist")


class Drive:
    """Reports the true state, and brakes when commands stop coming, which DiffDrive alone would not.

    It pushes a ball itself. The commands of a wheeled robot go on to DiffDrive.
    """

    def configure(self, entity: int, sdf: Any, ecm: Any, _events: Any) -> None:
        self._robot = Robot(**json.loads(sdf.get_string("robot")))
        self._delay = float(sdf.get_string("delay"))
        self._pending: deque[tuple[Command, float]] = deque()  # each with the time at which it takes effect
        self._model = sim.Model(entity)
        self._body = sim.Link(self._model.link_by_name(ecm, "body"))
        self._body.enable_velocity_checks(ecm, True)
        self._passed_on: Command = (0.0, 0.0)
        self._time = 0.0
        self._reported = -math.inf
        self._command: tuple[Command, float] = ((0.0, 0.0), -math.inf)
        self._place: Any = None
        self._node = names.gz_module("transport").Node()
        self._states = self._node.advertise(names.STATE_TOPIC, StateMessage)
        self._wheels = self._node.advertise(names.WHEELS_TOPIC, Twist)
        self._node.subscribe(names.gz_message("Vector2d"), names.COMMAND_TOPIC, self._on_command)
        self._node.subscribe(names.gz_message("Vector3d"), names.PLACE_TOPIC, self._on_place)

    def pre_update(self, info: Any, ecm: Any) -> None:
        if info.paused:
            return
        dt = info.dt.total_seconds()
        self._time = info.sim_time.total_seconds() - dt  # the state is that of the step before
        state = self._state(ecm)
        if abs(self._time - self._reported) > REPORT_PERIOD - dt / 2:
            self._reported = self._time
            self._states.publish(StateMessage(data=[self._time, *state]))
        place, self._place = self._place, None
        if place is not None:
            self._model.set_world_pose_cmd(ecm, maths.Pose3d(place.x, place.y, 0, 0, 0, place.z))
        while (
            self._pending and not 0 < self._pending[0][1] - self._time <= self._delay + dt
        ):  # or time was reset
            self._command = self._pending.popleft()
        command, given = self._command
        if not 0 <= self._time - given <= COMMAND_TIMEOUT:
            command = brake(self._robot, state)
        if self._robot.drive == "force":
            self._push(ecm, state, command)
        elif command != self._passed_on:
            self._passed_on = command
            self._wheels.publish(Twist(linear={"x": command[0]}, angular={"z": command[1]}))

    def _on_command(self, message: Any) -> None:
        self._pending.append(((message.x, message.y), self._time + self._delay))

    def _on_place(self, message: Any) -> None:
        self._place = message

    def _state(self, ecm: Any) -> State:
        pose = self._body.world_pose(ecm)
        linear, angular = self._body.world_linear_velocity(ecm), self._body.world_angular_velocity(ecm)
        return State(pose.x(), pose.y(), pose.yaw(), linear.x(), linear.y(), angular.z())

    def _push(self, ecm: Any, state: State, command: Command) -> None:
        fx, fy = shorten(command[0], command[1], self._robot.max_acceleration)
        friction = drag(self._robot)
        self._body.add_world_force(ecm, maths.Vector3d(fx - friction * state.vx, fy - friction * state.vy, 0))


def get_system() -> Drive:
    return Drive()
