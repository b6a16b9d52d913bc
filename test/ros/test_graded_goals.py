"""Graded tasks through the executor's action."""

from rclpy.action import ActionClient

from benchmarks.rig import Rig, write_yaml
from comp_ltl_interfaces.action import ExecuteSkills
from comp_ltl_ros.errors import Code


def test_the_executor_drives_expressions_of_graded_tasks(rooms_file, tmp_path):
    graded = {"metres_per_reward": 10, "tasks": {"park": {"kitchen": 0.4, "dock": 1}}}
    with Rig(rooms_file, simulator="builtin", speed=3, tasks=write_yaml(tmp_path / "t.yaml", graded)) as rig:
        rig.revive()
        action = ActionClient(rig.node, ExecuteSkills, "execute_skills")
        rig.until(action.server_is_ready)
        goal = ExecuteSkills.Goal(tasks=["park", "park & !dock"])
        result = rig.client.answer(action.send_goal_async(goal), "executor").get_result_async()
        rig.until(result.done)
        action.destroy()
        assert Code(result.result().result.error_code) is Code.OK
        assert rig.visited() == ["dock", "kitchen"]  # although the kitchen is nearer to the start
