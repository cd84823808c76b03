"""HTTP downloads that carry on from the bytes already on disk.

tenacity saves no code here, since only requests that get no further count as attempts.
"""

import os
import re
import time
from pathlib import Path

import httpx
from tqdm import tqdm

from workers.textfiles.progress import byte_progress

# How many requests in a row may end without getting further, and the pause after each.
ATTEMPTS = 3
PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 20


class TransferFailed(Exception):
    """The message is a clause that says what went wrong."""


class _Interrupted(TransferFailed):
    """Asking again may help."""


def transfer(url: str, partial: Path, size: int | None) -> bool:
    """Brings `partial` to its full length, unverified. Returns whether it was pieced together from several answers."""
    furthest = length_of(partial)
    failures = 0
    with byte_progress(f"Downloading {url.rpartition('/')[2]}", size, furthest) as progress:
        while True:
            try:
                return _request(url, partial, size, progress)
            except _Interrupted:
                # A server that ignores Range starts again each time, so only a new furthest point is progress.
                if length_of(partial) > furthest:
                    furthest, failures = length_of(partial), 0
                elif (failures := failures + 1) == ATTEMPTS:
                    raise
                time.sleep(PAUSE_SECONDS)


def length_of(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _request(url: str, partial: Path, size: int | None, progress: tqdm) -> bool:
    held = length_of(partial)
    if size is not None and held >= size:
        return True
    # Offsets and checksums are of the stored bytes, so nothing may be encoded or decoded on the way.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response:
            if held and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return True
            start, total = _extent(response)
            if size is not None and total not in (None, size):
                raise TransferFailed(f"the server offers {total:,} bytes, and the published file has {size:,}")
            if start not in (0, held):
                partial.unlink(missing_ok=True)
                raise _Interrupted("the server sent the wrong part of the file")
            progress.total = size or total
            _receive(response, partial, start, size or total, progress)
            return start > 0
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _Interrupted(str(error).rstrip(".") or type(error).__name__) from error


def _extent(response: httpx.Response) -> tuple[int | None, int | None]:
    """Where in the file the answer starts, and the length of the whole file; None for what it does not say."""
    if not response.is_success:
        failure = _Interrupted if response.is_server_error else TransferFailed
        raise failure(f"the server answered {response.status_code}")
    if response.status_code != httpx.codes.PARTIAL_CONTENT:
        length = response.headers.get("Content-Length", "")
        return 0, int(length) if length.isdecimal() else None
    if extent := re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", response.headers.get("Content-Range", "")):
        return int(extent[1]), int(extent[2]) if extent[2] else None
    return None, None


def _receive(response: httpx.Response, partial: Path, start: int | None, total: int | None, progress: tqdm) -> None:
    with partial.open("ab" if start else "wb") as file:
        for chunk in response.iter_raw():
            file.write(chunk)
            if total is not None and file.tell() > total:
                # Too long to pass the checksum, and the rest might never end.
                return
            progress.update(file.tell() - progress.n)
        file.flush()
        os.fsync(file.fileno())
        if total is not None and file.tell() < total:
            raise _Interrupted("the connection closed early")
