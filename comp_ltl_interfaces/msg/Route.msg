# A polyline in the arena's frame.
geometry_msgs/Point[] points
