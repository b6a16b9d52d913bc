"""A few of the random cases of the work benchmarks, and that they find a planted fault."""

from dataclasses import replace

from benchmarks import work, work_plans
from comp_ltl_ros import api


def outcomes(seed, folder, only=None):
    return [outcome for _, _, outcome, _ in work_plans.compare_site(seed, folder, only)]


def test_plans_agree_with_the_oracle(tmp_path):
    found = outcomes(0, tmp_path)
    assert not [outcome for outcome in found if outcome.startswith("wrong")]
    assert found.count("both plan") >= 5


def test_a_planner_that_ignores_the_rules_is_found_out(tmp_path, monkeypatch):
    def prepare(file, *robot, real=api.prepare, **options):
        return real(replace(api.load_arena(file), rules=()), *robot, **options)

    monkeypatch.setattr(api, "prepare", prepare)
    assert any("breaks a rule" in outcome for outcome in outcomes(0, tmp_path, "0.3"))


def test_a_stop_across_a_one_way_region_and_an_action_that_fails_once(tmp_path):
    bench = work.Bench(tmp_path, only="1.3")
    bench.site(1)
    assert (bench.counts["succeeded"], bench.counts["failed attempts"]) == (1, 1)


def test_a_patrol_ends_although_only_its_later_laps_owe_a_dwell_at_a_stop(tmp_path):
    bench = work.Bench(tmp_path, only="231.1")
    bench.site(231)
    assert bench.counts["succeeded"] == 1
