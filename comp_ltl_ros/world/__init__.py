"""Arenas, robots, and the geometry that plans are made on."""
