# TurtleBot 4 and 4 Lite. The Create 3 holds each wheel to 0.306 m/s and 0.9 m/s², which driving and turning share.
drive: differential
radius: 0.19  # of the footprint in its Nav2 parameters
max_speed: 0.26
max_acceleration: 0.6
max_turn_rate: 1.0
max_turn_acceleration: 2.5
