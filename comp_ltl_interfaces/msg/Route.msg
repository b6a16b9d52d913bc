# A polyline in the arena's frame.
geometry_msgs/Point[] points
float64[] stop               # empty, or the x, y and optionally yaw at which the robot comes to rest at the end
