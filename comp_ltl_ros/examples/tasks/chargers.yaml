# Graded tasks for the arena `chargers`.
bounds: [0, 1]
metres_per_reward: 30
tasks:
  charge:
    fast: 1
    slow: 0.4
    wall_socket: 0.3
  rest:
    lounge: 1
    charger & quiet: 0.7
    bay: 0.5
    fast: 0.1
