cmake_minimum_required(VERSION 3.20)
project(comp_ltl_interfaces)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/ExecuteLtl.action
  action/ExecuteSkills.action
  action/Perform.action
  msg/Closing.msg
  msg/Deadline.msg
  msg/Labels.msg
  msg/Leg.msg
  msg/Letter.msg
  msg/Plan.msg
  msg/Route.msg
  msg/Site.msg
  msg/Whereabouts.msg
  msg/Wish.msg
  srv/CloseRegion.srv
  srv/GetHistory.srv
  srv/GetTrail.srv
  srv/OpenRegion.srv
  srv/PrepareSite.srv
  srv/Reload.srv
  srv/SetCounter.srv
  srv/SetEvent.srv
  srv/SetOutcome.srv
  DEPENDENCIES geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
