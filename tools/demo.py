"""The demo: a simulator, the three nodes, one mission, and a picture of the run."""

import os
import sys
import tempfile

from comp_ltl_ros.cli.main import main as comp_ltl
from comp_ltl_ros.sim.gazebo_names import installed_release
from tools.launch_reader import LaunchError, split_arguments
from tools.stack import Stack

FORMULA = "F(blue & box & F(purple & sphere)) & G !white"
PICTURE = "demo.png"


def main() -> int:
    arguments: dict[str, object] = {"simulator": "gazebo" if installed_release() else "builtin"}
    if not installed_release():
        print("using the built-in simulator; for Gazebo, put micromamba, mamba or conda on PATH")
    with tempfile.TemporaryFile("w+") as log:
        try:
            arguments |= split_arguments(sys.argv[1:])
            stack = Stack("arena.launch.xml", arguments, log=log)
        except LaunchError as error:
            print(f"demo: {error}", file=sys.stderr)
            return 2
        print(f"starting the simulator ({arguments['simulator']}) and the nodes", flush=True)
        with stack:
            os.environ.update(stack.environment)
            namespace = str(arguments.get("namespace", ""))
            status = comp_ltl(
                ["send", FORMULA, "--plot", PICTURE, "--namespace", namespace, "--timeout", "60"]
            )
        if status:
            log.seek(0)
            print(f"The nodes said:\n{log.read()}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
