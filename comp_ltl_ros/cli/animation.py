"""A driven mission as a GIF, beside the progress of each conjunct's automaton."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import Circle
from PIL import Image

from comp_ltl_ros.cli.plot import DRIVEN, INK, TEXT_AS_TYPED, arena_axes, draw_plans
from comp_ltl_ros.files import write_whole
from comp_ltl_ros.logic.automaton import Machine
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.cells import Letter, spell
from comp_ltl_ros.world.roadmap import Roadmap

_MOST_FRAMES = 120
_MOST_CONJUNCTS = 8
_PANEL_INCHES = 3.2
_FRAME_MS, _LAST_FRAME_MS = 70, 2000
_OWED, _MET, _BROKEN = "#e09b1f", "#0b7a55", "#c01818"


def animate_run(
    file: Path, roadmap: Roadmap, plans: Sequence[Plan], trace: Trace, monitor: Monitor | None, title: str
) -> None:
    """Write the animation. `monitor` has read nothing yet; without one, only the word is shown."""
    points, shown = trace.points, set(np.linspace(0, len(trace.rows) - 1, _MOST_FRAMES).round().tolist())
    with matplotlib.rc_context(TEXT_AS_TYPED):
        axes = arena_axes(roadmap.arena, title)
        draw_plans(axes, plans)
        figure = axes.get_figure(root=True)
        assert figure is not None
        share = figure.get_figwidth() / (figure.get_figwidth() + _PANEL_INCHES)
        figure.set(dpi=80, figwidth=figure.get_figwidth() + _PANEL_INCHES)
        figure.set_layout_engine("constrained", rect=(0, 0, share, 1))
        (tail,) = axes.plot([], [], color=DRIVEN, linewidth=2, animated=True)
        body = Circle((0, 0), roadmap.robot.radius, color=DRIVEN, animated=True)
        axes.add_patch(body)
        panel = _Panel(figure.add_axes((share + 0.01, 0.05, 0.98 - share, 0.88)), monitor)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        background, frames = canvas.copy_from_bbox(figure.bbox), []
        for step, letters in enumerate(_letters(roadmap, trace)):
            panel.read(letters)
            if step in shown:
                canvas.restore_region(background)
                tail.set_data(*points[: step + 1].T)
                body.set_center(points[step])
                for artist in (tail, body, *panel.artists(trace.rows[step][0])):
                    figure.draw_artist(artist)
                frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))

    both_ends = np.vstack([np.asarray(frames[0]), np.asarray(frames[-1])])
    colours = Image.fromarray(both_ends).quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames)
    movie, durations = io.BytesIO(), [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    first.save(movie, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
    write_whole(file, movie.getvalue())


class _Panel:
    """Each conjunct as a row of its automaton's states, with the present ones lit, and the word so far."""

    def __init__(self, axes: Axes, monitor: Monitor | None) -> None:
        self._monitor, self._word = monitor, list[Letter]()
        axes.set(xlim=(0, 1), ylim=(_MOST_CONJUNCTS + 2, 0))
        axes.axis("off")
        self._rows = []
        for row, (automaton, _) in enumerate(monitor.alternatives[0][:_MOST_CONJUNCTS] if monitor else ()):
            axes.text(0, row + 0.35, textwrap.shorten(str(automaton.formula), 42), fontsize=9, color=INK)
            xs = 0.04 + _ranks(automaton.machine) * min(0.12, 0.9 / automaton.machine.states)
            axes.plot(np.sort(xs), [row + 0.65] * len(xs), "o-", color="#c5c8cc", markersize=9)
            self._rows.append((xs, axes.plot([], [], "o", markersize=11, animated=True)[0]))
        self._text = axes.text(0, len(self._rows) + 0.4, "", fontsize=9, color=INK, va="top", animated=True)

    def read(self, letters: list[Letter]) -> None:
        for letter in letters:
            if self._word[-1:] != [letter]:
                self._word.append(letter)
                self._monitor = self._monitor and self._monitor.after(letter)

    def artists(self, time: float) -> Iterator[Artist]:
        for row, (xs, lit) in enumerate(self._rows):
            assert self._monitor is not None
            part = self._monitor.alternatives[0][row]
            where = xs[sorted(part.states)] if part.states else xs
            lit.set_data(where, [row + 0.65] * len(where))
            lit.set_color(_MET if part.met_by_staying(self._word[-1]) else _OWED if part.states else _BROKEN)
            yield lit
        word = textwrap.fill("  ".join(map(spell, self._word[-8:])), 40)
        self._text.set_text(f"{time:.1f} s\nword: {word}")
        yield self._text


def _ranks(machine: Machine) -> np.ndarray:
    """Number the states so that those from which more can be reached come first."""
    reach = np.eye(machine.states, dtype=bool)
    for edge in machine.edges:
        reach[edge.source, edge.target] = True
    for middle in range(machine.states):
        reach |= reach[:, middle, None] & reach[middle]
    return np.argsort(np.argsort(-reach.sum(axis=1), kind="stable"))


def _letters(roadmap: Roadmap, trace: Trace) -> Iterator[list[Letter]]:
    """Yield the letters met on the way to each pose."""
    cells, points = roadmap.cells, trace.points
    for step, row in enumerate(trace.rows):
        true = trace.names_true(row)
        letters = [
            cells.letters[cell] | true for cell in cells.crossed(points[max(step - 1, 0)], points[step])
        ]
        yield [*letters, letters[-1].difference(trace.actions)]
