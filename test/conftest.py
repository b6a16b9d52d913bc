"""Skips the tests that need ROS or Gazebo where those are missing, unless they are required."""

import shutil
from importlib.util import find_spec

import pytest

from comp_ltl_ros.sim.gazebo_names import installed_release

HAS_ROS = bool(find_spec("rclpy") and find_spec("comp_ltl_interfaces"))
HAS_GAZEBO = bool(HAS_ROS and shutil.which("gz") and installed_release())

collect_ignore = [] if HAS_ROS else ["ros"]


def pytest_addoption(parser):
    parser.addoption("--require-gazebo", action="store_true", help="fail unless tests ran in real Gazebo")
    parser.addoption("--upset-missions", type=int, default=200, help="how many test_upset_missions.py runs")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gazebo") and not HAS_GAZEBO:
        pytest.skip("Gazebo is not installed")


def pytest_sessionfinish(session):
    if not session.config.getoption("--require-gazebo"):
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    passed, skipped = (
        sum("gazebo" in report.keywords for report in reporter.stats.get(outcome, []))
        for outcome in ("passed", "skipped")
    )
    if skipped or not passed:
        reporter.write_line(
            f"\nGazebo is required, but {passed} of its tests passed and {skipped} skipped", red=True
        )
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
