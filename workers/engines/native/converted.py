"""A converted network in memory. A large one is converted once, and processes then share the pages of its file."""

import hashlib
import io
import json
import mmap
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from workers.base.files import build_once, write_json
from workers.base.home import CONVERTED_FOLDER, transduce_home
from workers.engines.members import Member
from workers.engines.native.layout import Plan, write_network
from workers.engines.native.library import Build, Network, filled

# Part of a converted folder's name: raise it when the same weights would be laid out differently.
FORMAT_VERSION = 1
# A smaller network takes about a tenth of a second.
CACHED_PARAMETERS = 10_000_000
PLAN_FILE, BYTES_FILE = "plan.json", "weights.bin"


class Converted:
    def __init__(self, member: Member, build: Build) -> None:
        plan, self._memory = _cached(member, build) or _afresh(member, build)
        self.network = filled(Network, plan, np.frombuffer(self._memory, np.uint8).ctypes.data)


def _afresh(member: Member, build: Build) -> tuple[Plan, mmap.mmap]:
    plan = write_network(member, build, sink := io.BytesIO())
    memory = mmap.mmap(-1, sink.tell(), mmap.MAP_PRIVATE)  # it begins on a page, as vectors must
    memory.write(sink.getbuffer())
    return plan, memory


def _cached(member: Member, build: Build) -> tuple[Plan, mmap.mmap] | None:
    if not member.weights_sha256 or member.config.parameter_count < CACHED_PARAMETERS:
        return None
    identity = repr([FORMAT_VERSION, member.weights_sha256, member.config, build])
    folder = transduce_home() / CONVERTED_FOLDER / hashlib.sha256(identity.encode()).hexdigest()[:20]

    def write(draft: Path) -> None:
        with (draft / BYTES_FILE).open("wb") as sink:
            plan = write_network(member, build, sink)
        write_json(draft / PLAN_FILE, {"network": plan, "crc32": _checksum(plan, _mapped(draft))})

    with suppress(OSError):  # a home that is full or read-only costs only time
        return _stored(folder) or _stored(build_once(folder, write, lambda _: bool(_stored(folder))))
    return None


def _stored(folder: Path) -> tuple[Plan, mmap.mmap] | None:
    """None unless it is whole."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        about, memory = json.loads((folder / PLAN_FILE).read_bytes()), _mapped(folder)
        if about["crc32"] == _checksum(about["network"], memory):
            return about["network"], memory
    return None


def _mapped(folder: Path) -> mmap.mmap:
    with (folder / BYTES_FILE).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _checksum(plan: Plan, memory: mmap.mmap) -> int:
    return zlib.crc32(memory, zlib.crc32(json.dumps(plan).encode()))
