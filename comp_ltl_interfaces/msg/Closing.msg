# A region that robots keep out of. With one of the shapes it is a new region, and otherwise the arena's own.
string name
float64[] rectangle          # empty, or xmin, ymin, xmax, ymax
float64[] circle             # empty, or x, y, radius
