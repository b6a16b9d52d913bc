<launch>
  <arg name="arena" description="The arena file, or the name of a shipped example."/>
  <arg name="robot" description="ball, diff_drive or a robot file."/>
  <arg name="params_file" default="$(find-pkg-share comp_ltl_ros)/config/params.yaml"
       description="Parameters for the nodes."/>
  <arg name="namespace" default="" description="The namespace of all nodes and topics."/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock."/>
  <arg name="executor" default="skills"
       description="What drives: skills, nav2, or none to monitor a robot that something else drives."/>
  <arg name="device" default="auto" description="Where the skills run: auto, cpu or cuda."/>
  <arg name="tasks" default="" description="A file of graded tasks for execute_skills."/>
  <arg name="rviz" default="false" description="Start RViz."/>

  <group>
    <push_ros_namespace namespace="$(var namespace)"/>
    <set_parameter name="use_sim_time" value="$(var use_sim_time)"/>

    <node pkg="comp_ltl_ros" exec="region_labeler" output="screen">
      <param from="$(var params_file)"/>
      <param name="arena" value="$(var arena)" type="str"/>
      <param name="robot" value="$(var robot)" type="str"/>
    </node>
    <node pkg="comp_ltl_ros" exec="planner" output="screen">
      <param from="$(var params_file)"/>
      <param name="arena" value="$(var arena)" type="str"/>
      <param name="robot" value="$(var robot)" type="str"/>
      <param name="executor" value="$(var executor)" type="str"/>
    </node>
    <node if="$(not-equals $(var executor) none)" pkg="comp_ltl_ros" exec="policy_executor" output="screen">
      <param name="tasks" value="$(var tasks)" type="str"/>
      <param from="$(var params_file)"/>
      <param name="arena" value="$(var arena)" type="str"/>
      <param name="robot" value="$(var robot)" type="str"/>
      <param name="executor" value="$(var executor)" type="str"/>
      <param name="device" value="$(var device)" type="str"/>
    </node>

    <node if="$(var rviz)" pkg="rviz2" exec="rviz2"
          args="-d $(find-pkg-share comp_ltl_ros)/config/mission.rviz"/>
  </group>
</launch>
