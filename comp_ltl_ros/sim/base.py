"""How a simulated base behaves towards ROS, in either simulator."""

REPORT_PERIOD = 0.05  # simulated seconds between two poses
COMMAND_TIMEOUT = 0.12  # simulated seconds without a command after which it brakes
SCAN_PERIOD = 0.1
