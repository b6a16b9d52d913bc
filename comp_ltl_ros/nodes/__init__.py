"""The ROS 2 nodes: thin shells around the mission objects, and the only users of rclpy."""
