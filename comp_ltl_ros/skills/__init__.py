"""Learned skills: what they observe, how they are trained, and the guard."""
