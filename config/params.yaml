# The parameters that a real robot most often needs changed, at their defaults. Copy this file and pass it
# as params_file. docs/ros.md lists them all.
/**:
  ros__parameters:
    pose_source: auto              # or odometry, tf or model_states
    enable_stamped_cmd_vel: auto   # or true for TwistStamped, or false for Twist
    margin: 0.05                   # metres
    detour: 5.0                    # metres that a plan may add to enter one region fewer
    patience: 300.0                # seconds to wait for an event
    timeout: 0.2                   # seconds without a pose or a node before the robot brakes
    scan_timeout: 0.25
    give_up: 2.0                   # seconds of a fault before the goal ends
