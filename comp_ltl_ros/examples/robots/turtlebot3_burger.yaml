# TurtleBot 3 Burger. Each wheel reaches 0.22 m/s, so some of that is left for turning.
drive: differential
radius: 0.125  # to the rear corners of the body in its URDF
max_speed: 0.2
max_acceleration: 1.0
max_turn_rate: 1.2
max_turn_acceleration: 3.2
