"""Transition systems and automata as DOT and HOA text."""

import itertools
from collections.abc import Iterator

import networkx as nx

from comp_ltl_ros.logic.automaton import Automaton, Edge
from comp_ltl_ros.logic.formula import conjunction, negation
from comp_ltl_ros.world.cells import spell


def systems_dot(systems: dict[str, nx.DiGraph]) -> str:
    """Return titled transition systems side by side."""
    lines = []
    for index, (title, system) in enumerate(systems.items()):
        lines.append(f"subgraph cluster_{index} {{ label={_quoted(title)}")
        for state, data in system.nodes(data=True):
            places = " ".join(f"@{place}" for place in data.get("members", [state]))
            lines.append(f"s{index}_{state} [label={_quoted(spell(data['letter']) + ' ' + places)}]")
        for source, target, data in system.edges(data=True):
            label = data["task"] if "task" in data else ", ".join(sorted(data["symbols"]))
            lines.append(f"s{index}_{source} -> s{index}_{target} [label={_quoted(label)}]")
        lines.append("}")
    return _digraph(["node [shape=box, style=rounded]", *lines])


def automaton_dot(automaton: Automaton) -> str:
    """Return a drawing in which the marks of an edge stand in braces after its condition."""
    lines = [f"label={_quoted(str(automaton.formula))}", "node [shape=circle]", "start [shape=point]"]
    lines.append(f"start -> {automaton.machine.start}")
    for edge in automaton.machine.edges:
        atoms = [automaton.atoms[i] if true else negation(automaton.atoms[i]) for i, true in _literals(edge)]
        lines.append(
            f"{edge.source} -> {edge.target} [label={_quoted(str(conjunction(atoms)) + _marks(edge))}]"
        )
    return _digraph(lines)


def automaton_hoa(automaton: Automaton) -> str:
    """Return an automaton whose atoms are names, in the Hanoi Omega-Automata format."""
    machine = automaton.machine
    lines = [
        "HOA: v1",
        f"name: {_quoted(str(automaton.formula))}",
        f"States: {machine.states}",
        f"Start: {machine.start}",
        " ".join([f"AP: {len(automaton.atoms)}", *(_quoted(atom.name) for atom in automaton.atoms)]),
        f"Acceptance: {machine.marks} " + ("&".join(f"Inf({mark})" for mark in range(machine.marks)) or "t"),
        "--BODY--",
    ]
    leaving = {
        state: list(edges) for state, edges in itertools.groupby(sorted(machine.edges), lambda e: e.source)
    }
    for state in range(machine.states):
        lines.append(f"State: {state}")
        for edge in leaving.get(state, []):
            guard = "&".join(f"{'' if true else '!'}{index}" for index, true in _literals(edge))
            lines.append(f"[{guard or 't'}] {edge.target}{_marks(edge)}")
    return "\n".join([*lines, "--END--\n"])


def _literals(edge: Edge) -> Iterator[tuple[int, bool]]:
    for index in _bits(edge.true | edge.false):
        yield index, bool(edge.true >> index & 1)


def _marks(edge: Edge) -> str:
    return f" {{{' '.join(map(str, _bits(edge.marks)))}}}" if edge.marks else ""


def _bits(mask: int) -> list[int]:
    return [index for index in range(mask.bit_length()) if mask >> index & 1]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _digraph(lines: list[str]) -> str:
    # Graphviz reads entities such as &lt; even within quotes.
    return (
        "digraph {\n  rankdir=LR\n" + "".join(f"  {line.replace('&', '&amp;')}\n" for line in lines) + "}\n"
    )
