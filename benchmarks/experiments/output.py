"""The command line, tables and pictures that the experiments share."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from benchmarks.experiments.grid import DIRECTIONS
from comp_ltl_ros.cli.options import count
from comp_ltl_ros.cli.plot import INK
from comp_ltl_ros.files import write_whole


def arguments(description, **counts):
    """Read `--out` and the experiment's counts, which are given with their defaults."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results"), help="folder to write to (results)")
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=count, default=default, help=f"default {default}")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    return args


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(str(x).replace("|", r"\|") for x in line) + " |" for line in lines)


def write_tables(file, *parts):
    write_whole(file, text := "\n\n".join(parts) + "\n")
    print(text, end="")


def panels(rows, columns, width=3.2, height=3.2):
    return Figure((columns * width, rows * height), layout="constrained").subplots(rows, columns).ravel()


def draw_walls(axes, grid, title):
    walls = []
    for cell, direction in zip(*np.nonzero(grid.moves == np.arange(len(grid.moves))[:, None]), strict=True):
        half = np.array(DIRECTIONS[direction]) / 2
        walls.append([grid.points[cell] + half + half[::-1], grid.points[cell] + half - half[::-1]])
    axes.add_collection(LineCollection(walls, colors=INK, linewidths=1.5))
    axes.set(aspect="equal")
    axes.set_title(title, fontsize=10)
    axes.autoscale()
    axes.axis("off")
