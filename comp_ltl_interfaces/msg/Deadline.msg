# A part of a mission that is to be met in time.
float64 seconds              # from when the goal begins
string formula
