"""The `perform` server that the docs show, in a process of its own."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.rig import Rig

PAGE = Path(__file__).parents[2] / "docs" / "work.md"


def test_the_documented_server_loads_the_cart():
    (code,) = re.findall(r"```python\n(# hospital_server.py\n.*?)```", PAGE.read_text(), re.DOTALL)
    options = {"robot": "cart", "simulator": "builtin", "simulate_actions": "false", "speed": 3}
    with (
        Rig("hospital_rounds", **options) as rig,
        subprocess.Popen(
            [sys.executable, "-c", code], env=rig.stack.environment, stdout=subprocess.PIPE
        ) as server,
    ):
        try:
            rig.revive()
            rig.until(lambda: "hospital_server" in rig.node.get_node_names())
            assert rig.finish(rig.client.send("F load")).actions == ("load",)
        finally:
            server.kill()
        assert server.stdout.read() == b"load in pharmacy\n"
