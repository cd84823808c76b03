"""Usage: in_mounts.py FOLDER

The product's fork server, for nodes that each see their own files. A fork enters its stand-in's mount namespace.
"""

import ctypes
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "orchestrator/cluster/warm"))
import server

take_place_of = server.take_place_of


def in_its_mounts(stand_in, streams):
    theirs = Path(f"/proc/{stand_in.pid}/ns/mnt")
    if not theirs.samefile("/proc/self/ns/mnt"):
        with theirs.open() as mounts:
            assert ctypes.CDLL(None).setns(mounts.fileno(), 0) == 0
    take_place_of(stand_in, streams)


server.take_place_of = in_its_mounts
server.main(Path(sys.argv[1]))
