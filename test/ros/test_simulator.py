"""The simulator node alone, as a wheeled base with the errors of a real one."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from benchmarks.rig import Rig, write_parameters
from comp_ltl_ros.nodes.messages import seconds
from comp_ltl_ros.nodes.poses import position_error

ERRORS = {"pose_noise": 0.03, "pose_drift": 0.04, "pose_jump": 0.1, "odometry_error": 0.2, "delay": 0.5}


@pytest.mark.parametrize("simulator", ["builtin", pytest.param("gazebo", marks=pytest.mark.gazebo)])
def test_it_errs_as_asked_and_brakes_when_commands_stop(simulator, rooms_file, tmp_path):
    parameters = write_parameters(
        tmp_path / "params.yaml", report_covariance=True, pose_source="tf", **ERRORS
    )
    rig = Rig(
        rooms_file, simulator=simulator, robot="diff_drive", laser="false", speed=2, params_file=parameters
    )
    rig.tracked_topic, rig.stack.commands = "ground_truth", {"simulator": rig.stack.commands["simulator"]}
    with rig:
        reports, links, forwards = {}, [], Twist()
        rig.node.create_subscription(TFMessage, "tf", lambda tf: links.extend(tf.transforms), 1000)
        rig.node.create_subscription(
            Odometry,
            "odom",
            lambda odometry: reports.update({seconds(odometry.header.stamp): odometry}),
            1000,
        )
        commands, forwards.linear.x = rig.node.create_publisher(Twist, "cmd_vel", 1), 0.8
        rig.until(lambda: commands.get_subscription_count() and reports and links and rig.track)
        sent = rig.track[-1][0]
        while rig.point[0] < 2:
            commands.publish(forwards)
            rig.run_for(0.01)
        rig.wait_for_rest()
    times, x, y, speeds = np.array([row for row in rig.track if row[0] in reports]).T
    assert times[speeds > 0.01][0] >= sent + ERRORS["delay"]
    assert (speeds.max(), y[-1]) == pytest.approx((0.8, 0.8), abs=0.02)
    assert x[-1] < 3.7  # nothing but the time-out stopped it

    sensed = [reports[time] for time in times]
    errors = np.array([odometry.pose.pose.position.x for odometry in sensed]) - x
    assert np.diff(errors).std() / 2**0.5 == pytest.approx(ERRORS["pose_noise"], rel=0.4)
    assert sum(odometry.twist.twist.linear.x for odometry in sensed) / speeds.sum() == pytest.approx(
        1.2, abs=0.1
    )
    assert position_error(sensed[-1].pose.covariance) == pytest.approx(3 * 0.05)
    link = links[len(links) // 2]
    assert (link.header.frame_id, link.child_frame_id) == ("map", "base_link")
    assert link.transform.translation.x == reports[seconds(link.header.stamp)].pose.pose.position.x
