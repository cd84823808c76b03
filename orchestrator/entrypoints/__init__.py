"""The programs that Ray runs as jobs."""

# Starts the line of the probe's log that holds its result.
FINDINGS_MARK = "transduce-probe: "
