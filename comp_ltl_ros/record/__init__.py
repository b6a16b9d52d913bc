"""What outlives a node: the missions' progress and history, the latest letters, and the events."""
