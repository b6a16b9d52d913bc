# One step of a plan: drive into a neighbouring place and enter nothing else.
string task                  # the composed skill, such as "blue & box"
string[] labels              # of the place entered
Route route
string[] actions             # done in order, at rest at the route's end
bool enters                  # false if the robot stays in its place
