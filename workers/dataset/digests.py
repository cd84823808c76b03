"""The hashes of large files, remembered for as long as the file system says that they are untouched."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from workers.base.files import sha256_of, write_json
from workers.base.home import transduce_home

# A smaller file is hashed in a fraction of a second.
MIN_REMEMBERED_BYTES = 64_000_000
# File times are coarse, and a file server has its own clock: a file this fresh could change again and keep its times.
SETTLED_SECONDS = 60


def remembered_sha256(path: Path) -> str:
    status = path.stat()
    if status.st_size < MIN_REMEMBERED_BYTES or time.time() - max(status.st_mtime, status.st_ctime) < SETTLED_SECONDS:
        return sha256_of(path)
    # Programs can set the modification time back, as `cp -p` does, but not the time of the last change of status.
    state = [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    note = transduce_home() / "digests" / f"{hashlib.sha256(bytes(path.resolve())).hexdigest()}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        remembered = json.loads(note.read_bytes())
        if remembered["state"] == state:
            return str(remembered["sha256"])
    digest = sha256_of(path)
    # A write during the hashing changes the state, so that this note would never be believed.
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        write_json(note, {"state": state, "sha256": digest})
    return digest
