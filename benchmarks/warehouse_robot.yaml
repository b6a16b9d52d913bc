# The point mass of StructLTL's Warehouse: 2 m/s² along its heading, and 8% of its speed lost every 0.05 s.
drive: thrust
radius: 0.1
max_speed: 1.15
max_acceleration: 1.918
max_turn_rate: 3
max_turn_acceleration: 60  # it reaches any turn rate within one step
