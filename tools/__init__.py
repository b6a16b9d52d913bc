"""Launching without `ros2`, for ./run, the tests and the benchmarks."""
