<launch>
  <arg name="arena" default="paper_arena" description="The arena file, or the name of a shipped example."/>
  <arg name="robot" default="ball" description="ball, diff_drive or a robot file."/>
  <arg name="params_file" default="$(find-pkg-share comp_ltl_ros)/config/params.yaml"
       description="Parameters for the nodes."/>
  <arg name="namespace" default="" description="The namespace of all nodes and topics."/>
  <arg name="use_sim_time" default="true" description="Take the time from the simulator."/>
  <arg name="executor" default="skills"
       description="What drives: skills, nav2, or none to monitor a robot that something else drives."/>
  <arg name="device" default="auto" description="Where the skills run: auto, cpu or cuda."/>
  <arg name="tasks" default="" description="A file of graded tasks for execute_skills."/>
  <arg name="rviz" default="false" description="Start RViz."/>
  <arg name="simulator" default="gazebo" description="gazebo or builtin."/>
  <arg name="gui" default="false" description="Open Gazebo's window."/>
  <arg name="world" default="$(var arena)"
       description="The arena file to simulate, which may have obstacles that the nodes' arena lacks."/>
  <arg name="laser" default="auto" description="true, false, or auto: only on a differential drive."/>
  <arg name="simulate_actions" default="true"
       description="The simulator does each action by waiting. Set it to false if your own server does them."/>
  <arg name="battery" default="1.0" description="The fraction of the battery that is full at the start."/>
  <arg name="speed" default="1.0" description="Simulated seconds a second."/>
  <arg name="discovery" default="LOCALHOST" description="How far ROS looks for nodes: LOCALHOST or SUBNET."/>

  <set_env name="ROS_AUTOMATIC_DISCOVERY_RANGE" value="$(var discovery)"/>
  <set_env name="GZ_IP" value="$(env GZ_IP 127.0.0.1)"/>

  <group>
    <push_ros_namespace namespace="$(var namespace)"/>
    <!-- Each simulator has a clock of its own, so that two namespaces do not disturb each other. -->
    <set_remap from="/clock" to="clock"/>
    <set_parameter name="simulated" value="true"/>

    <node pkg="comp_ltl_ros" exec="simulator" output="screen">
      <param name="publish_tf" value="$(var rviz)" type="bool"/>
      <param name="simulate_actions" value="$(var simulate_actions)" type="bool"/>
      <param name="battery" value="$(var battery)" type="float"/>
      <param from="$(var params_file)"/>
      <param name="arena" value="$(var arena)" type="str"/>
      <param name="world" value="$(var world)" type="str"/>
      <param name="robot" value="$(var robot)" type="str"/>
      <param name="simulator" value="$(var simulator)" type="str"/>
      <param name="laser" value="$(var laser)" type="str"/>
      <param name="gui" value="$(var gui)" type="bool"/>
      <param name="speed" value="$(var speed)" type="float"/>
      <param name="stamp_sim_time" value="$(var use_sim_time)" type="bool"/>
    </node>

    <include file="$(find-pkg-share comp_ltl_ros)/launch/robot.launch.xml">
      <arg name="arena" value="$(var arena)"/>
      <arg name="robot" value="$(var robot)"/>
      <arg name="namespace" value=""/>
    </include>
  </group>
</launch>
