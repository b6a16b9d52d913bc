"""Judges a driven trace against an arena and a formula. It shares no code with the package that drove it."""

from judge.verdict import judge

__all__ = ["judge"]
