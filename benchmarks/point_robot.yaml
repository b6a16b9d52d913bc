# MuJoCo's Point as ZoneEnv uses it: 0.015 N on 5.19 g, with a drag of 0.01 N per m/s.
drive: thrust
radius: 0.1
max_speed: 1.5
max_acceleration: 2.89
max_turn_rate: 2.95
max_turn_acceleration: 40  # it could turn more abruptly still
mass_offset: 0.0193
