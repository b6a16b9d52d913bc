# A hall with three chargers and two places to park, for the graded tasks in tasks/chargers.yaml.
bounds: [0, 0, 24, 12]
start: [9, 2.5, 0]
obstacles:
  - rectangle: [11.8, 0, 12.2, 8.5]
  - rectangle: [3, 5.6, 8, 6.4]
regions:
  - {name: fast, labels: [charger], circle: [21, 2.5, 0.9]}
  - {name: slow, labels: [charger, quiet], circle: [2, 2, 0.9]}
  - {name: wall_socket, labels: [charger], rectangle: [1, 10, 3.6, 12]}
  - {name: lounge, labels: [quiet], rectangle: [19, 8.5, 24, 12]}
  - {name: bay, rectangle: [15, 4, 17, 7]}
