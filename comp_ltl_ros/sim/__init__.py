"""The built-in simulator and Gazebo."""
