"""Formulas, task algebra, automata and the monitor."""
