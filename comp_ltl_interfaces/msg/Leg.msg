# One step of a plan: drive into a neighbouring place and enter nothing else.
string task                  # the composed skill, such as "blue & box"
string[] labels              # of the place entered
Route route
