"""Ray: the embedded stack or somebody else's cluster, and the attempts that run on it."""

from typing import NamedTuple

# Starts the line of the probe's log that holds its result.
FINDINGS_MARK = "transduce-probe: "


class Questions(NamedTuple):
    """What a probe is to find out. It always asks for the libraries."""

    marker: str | None = None  # a file in the storage, which every node must see. They must reach MLflow too
    run_id: str | None = None  # whose record they must be able to read
    gpus: bool = False
    machine: bool = False  # compiler, disk and ports
    workers: list[dict[str, int]] | None = None  # their resources, which the autoscaler is asked for
