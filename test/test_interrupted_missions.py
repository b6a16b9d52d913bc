"""The driving benchmark with interruptions: it passes right missions, and notices wrong ones."""

from dataclasses import replace

from benchmarks import driving
from comp_ltl_ros.world.arena import parse_arena
from judge.verdict import SKIPPED_DWELL


def counts_of_five_missions():
    options = driving.arguments().parse_args(["--interrupted", "--missions", "5", "--seed", "7"])
    with driving.measured(options) as bench:
        return bench.counts


def test_interrupted_missions_succeed():
    counts = counts_of_five_missions()
    assert counts["succeeded"] == 5
    assert all(counts[name] for name in ("kind: patrol", "dwells", "pauses", "flips", "named event changes"))


def test_a_robot_that_ignores_dwells_fails(monkeypatch):
    def without_dwells(content):
        arena = parse_arena(content)
        return replace(arena, regions=tuple(replace(region, dwell=0.0) for region in arena.regions))

    monkeypatch.setattr(driving, "parse_arena", without_dwells)
    counts = counts_of_five_missions()
    assert counts[f"judged: {SKIPPED_DWELL}"] == 5 - counts["succeeded"] > 0
