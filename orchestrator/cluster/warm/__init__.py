"""Spares the embedded stack's processes their imports. A job has about six, and each would spend 1 to 10 s on them.

`server.py` imports the large libraries once. `sitecustomize.py` has each new process replaced by a fork of it.
"""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from orchestrator.base import processes

# 1 in a job's environment asks for forks. A user's 0 turns them off.
SWITCH = "TRANSDUCE_WARM_STARTS"
SERVER = Path(__file__).with_name("server.py")
# Keeps freed tensors' memory in the process: taking it from the kernel again slows a CPU step.
# These are read when a process starts, so a fork has the server's.
ALLOCATOR_SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000", "MALLOC_ARENA_MAX": "1"}
# A pool of threads would not survive a fork. Whatever computes sets its own count.
IMPORT_SETTINGS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "DS_ACCELERATOR": "cpu"}


def are_wanted() -> bool:
    """Only on Linux do these libraries survive a fork."""
    return sys.platform == "linux" and os.environ.get(SWITCH) != "0"


def start_server(folder: Path, log: Path, environment: Mapping[str, str], script: Path = SERVER) -> processes.Started:
    """For the processes that have `folder` on their PYTHONPATH. Its parent must be closed to other accounts."""
    folder.mkdir()
    shutil.copy(SERVER.with_name("sitecustomize.py"), folder)
    as_in_a_job = {**environment, "HOME": str(Path.home())} | ALLOCATOR_SETTINGS | IMPORT_SETTINGS
    return processes.start([sys.executable, "-P", "-u", str(script), str(folder)], "", folder, log, as_in_a_job)
