"""Search for plans, and the reasons when there is none."""
