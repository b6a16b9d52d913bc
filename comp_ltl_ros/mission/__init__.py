"""Supervising a mission and following its legs, as plain state machines."""
