# A delivery cart for hospital_rounds, with a battery small enough to need charging there.
drive: differential
radius: 0.25
max_speed: 1.0
range: 80
