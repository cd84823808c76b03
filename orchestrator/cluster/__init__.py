"""Ray: the embedded stack or somebody else's cluster, and the attempts that run on it."""

# Starts the line of the probe's log that holds its result.
FINDINGS_MARK = "transduce-probe: "
