"""What the Gazebo world, its plugin and the bridge agree on, and where Gazebo's Python modules are."""

import importlib
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from comp_ltl_ros.errors import InputError

COMMAND_TOPIC = "/model/robot/command"  # Vector2d: a command of world.dynamics
PLACE_TOPIC = "/model/robot/place"  # Vector3d: x, y and yaw at which to put the robot down
STATE_TOPIC = "/model/robot/state"  # Double_V: the time, then the fields of a true world.dynamics.State
SCAN_TOPIC = "/model/robot/scan"
WHEELS_TOPIC = "/model/robot/cmd_vel"  # Twist: what the plugin asks of DiffDrive

# Up to Ionic, the name of each module carries its version.
RELEASES = {
    "Jetty": {"sim": "", "transport": "", "msgs": "", "math": ""},
    "Ionic": {"sim": "9", "transport": "14", "msgs": "11", "math": "8"},
    "Harmonic": {"sim": "8", "transport": "13", "msgs": "10", "math": "7"},
}


def installed_release() -> str | None:
    """Return the name of the newest Gazebo whose Python modules are installed."""
    found = (name for name, versions in RELEASES.items() if find_spec(f"gz.sim{versions['sim']}"))
    return next(found, None) if find_spec("gz") else None


def gz_module(library: str, submodule: str = "") -> ModuleType:
    release = installed_release()
    if release is None:
        raise InputError(
            "Gazebo's Python modules are missing; use simulator:=builtin, or put micromamba on PATH for ./run"
        )
    return importlib.import_module(f"gz.{library}{RELEASES[release][library]}{submodule}")


def gz_message(name: str) -> Any:
    """Return a message class, such as `Vector2d`."""
    return getattr(gz_module("msgs", f".{name.lower()}_pb2"), name)
