"""Making skills: random worlds, the vectorised environment and TD3."""
