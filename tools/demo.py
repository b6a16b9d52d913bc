"""The demo: a simulator, the three nodes, one mission, and a picture of the run."""

import os
import sys
import tempfile
import time
from pathlib import Path

from comp_ltl_ros.cli.main import main as comp_ltl
from comp_ltl_ros.sim.gazebo_names import installed_release
from tools.launch_reader import LaunchError, split_arguments
from tools.stack import Stack

FORMULA = "F(blue & box & F(purple & sphere)) & G !white"
PICTURE = "demo.png"
STARTUP_TIME = 120  # seconds


def _wait_until_ready(stack: Stack, log: Path) -> int:
    """Return 0 once every node has said that it is ready, or the exit status of one that could not start."""
    deadline = time.monotonic() + STARTUP_TIME  # after it, `send` says what is missing
    while (
        log.read_text(errors="replace").count("ready") < len(stack.processes) and time.monotonic() < deadline
    ):
        for process in stack.processes.values():
            if process.poll() is not None:
                return max(process.returncode, 1)
        time.sleep(0.1)
    return 0


def main() -> int:
    arguments: dict[str, object] = {"simulator": "gazebo" if installed_release() else "builtin"}
    if not installed_release():
        print("using the built-in simulator; for Gazebo, put micromamba, mamba or conda on PATH")
    with tempfile.NamedTemporaryFile("a+") as log:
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
            status = _wait_until_ready(stack, Path(log.name)) or comp_ltl(
                ["send", FORMULA, "--plot", PICTURE, "--namespace", namespace]
            )
        if status:
            log.seek(0)
            print(f"The nodes said:\n{log.read()}", file=sys.stderr)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(1)
