# The arena that the planner uses. Each node makes it from its own copy of the arena file.
string file                  # digest of the arena without its closings
Closing[] closings
