<?xml version="1.0"?>
<package format="3">
  <name>comp_ltl_ros</name>
  <version>0.1.0</version>
  <description>Drives a robot through missions written in linear temporal logic, on composed TD3 skills.</description>
  <maintainer email="maintainers@example.org">The comp_ltl_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>action_msgs</exec_depend>
  <exec_depend>comp_ltl_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend condition="$ROS_DISTRO == jazzy">gazebo_msgs</exec_depend>
  <!-- Gazebo, for arena.launch.xml. Jazzy's package has had the Python modules since 0.0.13. -->
  <exec_depend version_gte="0.0.13">gz_sim_vendor</exec_depend>

  <!-- The other libraries of setup.py come from pip, as docs/install.md shows: rosdep has no key for Spot
       or safetensors, and the rest are missing from Ubuntu 24.04 or too old there. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
