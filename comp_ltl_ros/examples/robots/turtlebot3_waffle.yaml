# TurtleBot 3 Waffle and Waffle Pi. Each wheel reaches 0.26 m/s, so some of that is left for turning.
drive: differential
radius: 0.24  # to the rear corners of the body in its URDF
max_speed: 0.22
max_acceleration: 1.0
max_turn_rate: 1.0
max_turn_acceleration: 3.2
