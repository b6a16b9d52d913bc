"""Following legs: the pose estimate, the guard, progress and arrival checks, and recovery."""
