"""The trained networks at run time: skill files, observations and the controller that uses them."""
