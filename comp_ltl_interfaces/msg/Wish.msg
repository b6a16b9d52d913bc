# A formula that a mission meets if that costs little enough.
float64 metres               # what it is worth; on a patrol, in each lap
string formula
