import os

import pytest

from benchmarks.rig import ROOMS, write_yaml

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


@pytest.fixture(scope="session")
def rooms_file(tmp_path_factory):
    # The name checks that a launch argument stays text on its way into a parameter.
    return write_yaml(tmp_path_factory.mktemp("arena") / "my rooms: #1 'ü'.yaml", ROOMS)
