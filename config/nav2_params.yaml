# A controller server for executor:=nav2 and the diff_drive robot. docs/nav2.md says how to start it.
# What is not set here has Nav2's default, the goal tolerance of 0.25 m included.
/**/controller_server:
  ros__parameters:
    controller_frequency: 20.0
    failure_tolerance: 0.3
    controller_plugins: [PurePursuit, MPPI]
    PurePursuit:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 1.0
      use_velocity_scaled_lookahead_dist: true   # a fixed 0.6 m cuts the corners of doors
      lookahead_time: 0.6
    MPPI:
      plugin: nav2_mppi_controller::MPPIController
      vx_max: 1.0
      prune_distance: 3.0
      critics:
        - ConstraintCritic
        - CostCritic
        - GoalCritic
        - GoalAngleCritic
        - PathAlignCritic
        - PathFollowCritic
        - PathAngleCritic
        - PreferForwardCritic

/**/local_costmap:
  ros__parameters:
    global_frame: map          # odom on a real robot
    robot_base_frame: base_link
    robot_radius: 0.2          # no more than the robot file's, or Nav2 refuses gaps that a plan takes
    rolling_window: true
    width: 6
    height: 6
    resolution: 0.05
    plugins: [obstacle_layer, inflation_layer]
    obstacle_layer:
      plugin: nav2_costmap_2d::ObstacleLayer
      observation_sources: scan
      scan: {topic: /scan, data_type: LaserScan, clearing: true, max_obstacle_height: 2.0, inf_is_valid: true}
    inflation_layer:
      plugin: nav2_costmap_2d::InflationLayer
      cost_scaling_factor: 3.0
      inflation_radius: 0.7
