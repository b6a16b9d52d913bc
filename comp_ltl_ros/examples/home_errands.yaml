# A flat whose door can close, and a robot whose battery can run low. docs/planning.md has missions for both.
bounds: [0, 0, 10, 6]
start: [1, 1, 0]
obstacles:
  # The middle wall, with the doorway at its south end and an open passage at its north end.
  - rectangle: [4.9, 1.5, 5.1, 4.6]
  - rectangle: [7.6, 3.8, 10, 6]
regions:
  - {name: kitchen, rectangle: [2, 0, 3.4, 1.4]}
  - {name: doorway, rectangle: [4.7, 0, 5.3, 1.5]}
  - {name: bedroom, rectangle: [7.5, 0, 10, 2.5]}
  - {name: pickup, circle: [0.9, 3, 0.4]}
  - {name: dropoff, circle: [3.8, 3, 0.4]}
  - {name: dock, circle: [1.2, 5.2, 0.4]}
events: [door_closed, low_battery]
