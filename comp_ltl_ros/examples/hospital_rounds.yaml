# Medicine for three wards, on a cart with room for two. The corridors are one-way, the third ward has a door
# to open, the theatre is out of bounds, and half a battery does not last the round.
#   comp-ltl run hospital_rounds "F(deliver & ward_a) & F(deliver & ward_b) & F(deliver & ward_c)" \
#       --robot cart --battery 0.5
bounds: [0, 0, 12, 10]
start: [1, 3.5, -1.57]
obstacles:
  # The south rooms: the pharmacy, the lobby and the charging room.
  - rectangle: [1.6, 2.4, 4, 2.6]
  - rectangle: [3.8, 0, 4, 2.5]
  - rectangle: [8, 0, 8.2, 2.5]
  - rectangle: [8, 2.4, 10.4, 2.6]
  # The block between the corridors, with the theatre in its middle.
  - rectangle: [2, 4, 5, 6]
  - rectangle: [7, 4, 10, 6]
  # The wards, with a doorway each.
  - rectangle: [0, 7.4, 2.4, 7.6]
  - rectangle: [3.6, 7.4, 5.4, 7.6]
  - rectangle: [6.6, 7.4, 8.4, 7.6]
  - rectangle: [9.6, 7.4, 12, 7.6]
  - rectangle: [3.9, 7.5, 4.1, 10]
  - rectangle: [7.9, 7.5, 8.1, 10]
regions:
  - {name: pharmacy, rectangle: [0, 0, 3.9, 2.5], stop: [1, 1, -1.57]}
  - {name: lobby, rectangle: [4, 0, 8, 4], max_speed: 0.5}
  - {name: dock, rectangle: [8.1, 0, 12, 2.5], stop: [11.2, 1.2, 0]}
  - {name: south, rectangle: [2, 2.5, 10, 4], one_way: 0}
  - {name: north, rectangle: [2, 6, 10, 7.4], one_way: 3.1416}
  - {name: theatre, rectangle: [5, 4, 7, 6]}
  - {name: button, rectangle: [10.6, 6.2, 12, 7.4]}
  - {name: door, rectangle: [8.4, 7.4, 9.6, 7.9]}
  - {name: ward_a, labels: [ward], rectangle: [0, 7.9, 4, 10], stop: [2.6, 9, 1.57]}
  - {name: ward_b, labels: [ward], rectangle: [4, 7.9, 8, 10], stop: [6, 9, 1.57]}
  - {name: ward_c, labels: [ward], rectangle: [8, 7.9, 12, 10], stop: [9.4, 9, 1.57]}
rules: ["G !theatre", "G(door -> door_open)"]
counters:
  cargo: {max: 2}
  door_open: {max: 1, shared: true}
actions:
  load: {at: pharmacy, changes: {cargo: 1}, seconds: 3}
  deliver: {at: ward, changes: {cargo: -1}, seconds: 2}
  open_door: {at: button, needs: "!door_open", changes: {door_open: 1}, seconds: 1}
  charge: {at: dock, recharge: true, seconds: 20}
