"""Ray: the embedded stack or somebody else's cluster, and the attempts that run on it."""
