"""Keeps what a crashed service had logged, which its next start would otherwise remove."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

KEPT_CRASHES = 3
MAX_FILE_BYTES = 1_000_000
MAX_CRASH_BYTES = 20_000_000
MAX_CRASH_FILES = 500


def keep_logs(folder: Path, own_logs: Iterable[Path], ray_logs: Iterable[Path]) -> Path:
    """Copies the end of each into a new folder in `folder`. Where not all fit, those written last come first."""
    kept = folder / f"crash-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    with suppress(OSError):  # a full disk may be the very cause, and must not stop the next start
        for older in sorted(folder.glob("crash-*"), reverse=True)[KEPT_CRASHES - 1 :]:
            shutil.rmtree(older)
        kept.mkdir()
        latest_first = sorted(filter(Path.is_file, ray_logs), key=lambda log: log.stat().st_mtime, reverse=True)
        logs = [log for log in (*own_logs, *latest_first) if log.is_file() and log.stat().st_size]
        room = MAX_CRASH_BYTES
        for log in logs[:MAX_CRASH_FILES]:
            if size := min(log.stat().st_size, MAX_FILE_BYTES, room):
                with log.open("rb") as file:
                    file.seek(-size, 2)
                    room -= (kept / log.name).write_bytes(file.read(size))
    return kept
