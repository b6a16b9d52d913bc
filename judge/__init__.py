"""Judges a driven trace against an arena and a formula. It shares no code with the package that drove it."""

from judge.rules import Closing
from judge.verdict import Terms, judge

__all__ = ["Closing", "Terms", "judge"]
