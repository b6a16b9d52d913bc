"""Arguments that several commands share. This imports nothing heavy, so that --help is quick."""

import argparse
import math
from pathlib import Path
from typing import Any

from comp_ltl_ros.files import user_path

PICTURE_FORMATS = (".png", ".svg", ".pdf", ".jpg")


def number(text: str) -> float:
    """Read a finite number."""
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


def amount(text: str) -> float:
    """Read a finite number that is not negative."""
    if (value := number(text)) < 0:
        raise ValueError
    return value


def count(text: str) -> int:
    """Read a whole number that is not negative."""
    if not 0 <= (value := int(text)) < 2**32:
        raise ValueError
    return value


def output_file(text: str) -> Path:
    """Read the name of a file to write, and refuse now what would fail after the work is done."""
    path = user_path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(
            f"{text} is a folder" if path.is_dir() else f"no folder {path.parent}"
        )
    return path


def file_ending_in(*suffixes: str) -> Any:
    """Return a reader of output files whose ending gives their format."""

    def read(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text} must end in one of {' '.join(suffixes)}")
        return output_file(text)

    return read


class AmountAndText(argparse.Action):
    """Collects the pairs of a repeated option, such as `--within 60 "F dock"`."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, values: Any, name: str | None = None
    ) -> None:
        try:
            pair = amount(values[0]), values[1]
        except ValueError:
            raise argparse.ArgumentError(self, f"takes a number from 0 up first, not {values[0]}") from None
        setattr(args, self.dest, (*getattr(args, self.dest), pair))


def _pairs(first: str, second: str, meaning: str) -> dict[str, Any]:
    settings = {"metavar": (first, second), "nargs": 2, "action": AmountAndText, "default": ()}
    return settings | {"help": f"{meaning}; may be repeated"}


_OPTIONS: dict[str, dict[str, Any]] = {
    "arena": {"metavar": "ARENA", "help": "an arena file, or the name of a shipped example"},
    "formula": {"metavar": "FORMULA", "help": "an LTL formula over the arena's names, in quotes"},
    "--robot": {
        "metavar": "NAME|FILE",
        "default": "ball",
        "help": "ball (default), diff_drive, a shipped robot such as turtlebot4, or a robot file",
    },
    "--skills": {"metavar": "FILE", "type": user_path, "help": "trained skills (default: the shipped ones)"},
    "--start": {
        "metavar": ("X", "Y"),
        "nargs": 2,
        "type": number,
        "help": "where to start (default: the arena's)",
    },
    "--detour": {
        "metavar": "M",
        "type": float,
        "default": 5.0,
        "help": "metres that it is worth driving to enter one region fewer (default 5)",
    },
    "--margin": {
        "metavar": "M",
        "type": number,
        "default": 0.05,
        "help": "clearance from obstacles and borders in metres (default 0.05)",
    },
    "--tight": {"action": "store_true", "help": "plan the shortest routes that the margin alone allows"},
    "--abstraction": {
        "choices": ("cells", "pruned"),
        "default": "cells",
        "help": "the transition system: cells (default), or pruned as in the Comp-LTL paper",
    },
    "--within": _pairs("SECONDS", "FORMULA", "a part of the mission that must be met by then"),
    "--prefer": _pairs("METRES", "FORMULA", "a wish that is worth that many metres"),
    "--close": _pairs("SECONDS", "NAME", "close a region at that time of the run"),
    "--battery": {
        "metavar": "F",
        "type": number,
        "default": 1.0,
        "help": "the fraction of the robot's range that is left at the start (default 1)",
    },
    "--seed": {"metavar": "N", "type": count, "default": 0, "help": "seed of all randomness (default 0)"},
    "--device": {"choices": ("auto", "cpu", "cuda"), "default": "auto", "help": "where the networks run"},
    "--plot": {"metavar": "FILE", "type": file_ending_in(*PICTURE_FORMATS), "help": "write a picture"},
    "--plot-or-gif": {
        "metavar": "FILE",
        "type": file_ending_in(*PICTURE_FORMATS, ".gif"),
        "help": "write a picture, or an animation if FILE ends in .gif",
    },
    "--trace": {"metavar": "FILE", "type": output_file, "help": "write the poses driven as CSV"},
}
ARENA = ("arena", "--robot", "--start", "--margin")  # what a `Session` needs
PLANNING = ("--tight", "--detour", "--abstraction")  # and what it heeds
TERMS = ("--within", "--prefer", "--battery")  # what `Session.read` and `Session.plan` need


def add(parser: argparse.ArgumentParser, *names: str) -> None:
    """Add shared arguments by name."""
    for name in names:
        parser.add_argument(name.removesuffix("-or-gif"), **_OPTIONS[name])
