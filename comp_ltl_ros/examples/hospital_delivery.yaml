# Medicine for two wards, and never through a sterile room. The theatre is the short way to the far corridor.
#   comp-ltl run hospital_delivery "F(pharmacy & F ward_a & F ward_b) & G !sterile" --robot diff_drive
# The middle passage has a fire door, which can close on the way:
#   comp-ltl run hospital_delivery "F(pharmacy & F ward_b) & G !sterile & G(door_closed -> !fire_door)" \
#       --robot diff_drive --event 9 door_closed on
bounds: [0, 0, 16, 11]
start: [1, 4, 0]
obstacles:
  # The wall between the south rooms and the south corridor, with a door to each room.
  - rectangle: [0, 2.9, 2.6, 3.1]
  - rectangle: [3.5, 2.9, 7, 3.1]
  - rectangle: [8.2, 2.9, 13, 3.1]
  - rectangle: [13.9, 2.9, 16, 3.1]
  - rectangle: [4.4, 0, 4.6, 3]
  - rectangle: [10.9, 0, 11.1, 3]
  # The block between the corridors: the theatre, the middle passage and a solid core.
  - rectangle: [0, 4.9, 3, 5.1]
  - rectangle: [0, 6.9, 3, 7.1]
  - rectangle: [3.9, 4.9, 7.5, 5.1]
  - rectangle: [3.9, 6.9, 7.5, 7.1]
  - rectangle: [7.3, 5, 7.5, 7]
  - rectangle: [8.7, 4.9, 14.5, 7.1]
  # The north rooms.
  - rectangle: [0, 8.4, 4.2, 8.6]
  - rectangle: [5.2, 8.4, 10, 8.6]
  - rectangle: [10.9, 8.4, 16, 8.6]
  - rectangle: [7.9, 8.5, 8.1, 11]
  # Beds and a counter.
  - rectangle: [5, 0, 6, 2]
  - rectangle: [9.4, 0, 10.4, 2]
  - rectangle: [1, 9.2, 2, 11]
  - rectangle: [6, 9.2, 7, 11]
  - rectangle: [0, 0.9, 3, 1.4]
regions:
  - {name: pharmacy, rectangle: [0, 0, 4.5, 3]}
  - {name: ward_a, labels: [ward], rectangle: [4.5, 0, 11, 3]}
  - {name: dock, rectangle: [11, 0, 16, 3]}
  - {name: theatre, labels: [sterile], rectangle: [0, 5, 7.4, 7]}
  - {name: fire_door, rectangle: [7.5, 5.7, 8.7, 6.3]}
  - {name: ward_b, labels: [ward], rectangle: [0, 8.5, 8, 11]}
  - {name: lab, labels: [sterile], rectangle: [8, 8.5, 16, 11]}
events: [door_closed]
