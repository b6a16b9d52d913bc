"""The `comp-ltl` program."""
