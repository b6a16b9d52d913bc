"""A rig whose robot Nav2's real controller server drives. It needs Nav2's packages in the environment."""

import importlib.util
from pathlib import Path

from ament_index_python import get_packages_with_prefixes
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState

from benchmarks.rig import HUNG, Rig, write_parameters
from tools.launch_reader import Command, shut_down, start

PARAMETERS = Path(__file__).parents[1] / "config" / "nav2_params.yaml"


def server_program():
    """Return the controller server's path, or None where Nav2 is not installed."""
    prefix = get_packages_with_prefixes().get("nav2_controller")
    if prefix is None or importlib.util.find_spec("nav2_msgs") is None:
        return None
    return Path(prefix, "lib", "nav2_controller", "controller_server")


class Nav2Rig(Rig):
    """It activates the server as a lifecycle manager would.

    `settings` are further parameters of the server, and `log` is a file for its output.
    """

    def __init__(self, arena, controller, *, settings=None, log=None, **arguments):
        ours = Path(arena).with_name("executor_params.yaml")
        write_parameters(ours, controller_id=controller, publish_tf=True)
        super().__init__(arena, executor="nav2", params_file=ours, simulator="builtin", **arguments)
        own = {"use_sim_time": "true", "bond_heartbeat_period": 0.0, **(settings or {})}
        words = [str(server_program()), "--ros-args", "--params-file", str(PARAMETERS)]
        words += ["-r", "cmd_vel:=cmd_vel_unguarded"]
        words += [word for name, value in own.items() for word in ("-p", f"{name}:={value}")]
        self._server_command = Command("controller_server", words, self.stack.environment)
        self._log, self.server = log and log.fileno(), None

    def __enter__(self):
        super().__enter__()
        self._lifecycle = self.node.create_client(ChangeState, "controller_server/change_state")
        self.callback(lambda: self.server and shut_down([self.server]))
        return self

    def revive(self):
        if self.server is None or self.server.poll() is not None:
            self.server = start(self._server_command, self._log)
            self.until(lambda: self.track)
            self.change_state(Transition.TRANSITION_CONFIGURE)
            self.change_state(Transition.TRANSITION_ACTIVATE)
        super().revive()

    def change_state(self, transition):
        self.until(self._lifecycle.service_is_ready)
        answer = self._lifecycle.call_async(ChangeState.Request(transition=Transition(id=transition)))
        assert self.client.spin_until(answer.done, HUNG), "the controller server does not answer"
        assert answer.result().success, "the controller server cannot be started; see its log"
