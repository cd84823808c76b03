"""Published files: taken from a mirror or downloaded once, and always checked against their checksum."""

import os
import uuid
from pathlib import Path

from workers.errors import BadInput, WorkFailed
from workers.files import sha256_of
from workers.home import transduce_home

MIRROR_VARIABLE = "TRANSDUCE_DATA_MIRROR"


def fetch(relative_path: str, url: str, sha256: str) -> Path:
    """`relative_path` is the file's place both in the mirror and among the downloads."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    if mirror and (mirrored := Path(mirror).expanduser().resolve() / relative_path).is_file():
        if sha256_of(mirrored) != sha256:
            raise BadInput(
                f"{mirrored} is not the published file: its SHA-256 should be {sha256}. "
                f"Replace it with {url}, or unset {MIRROR_VARIABLE}."
            )
        return mirrored
    destination = transduce_home() / "downloads" / relative_path
    if destination.is_file() and sha256_of(destination) == sha256:
        return destination
    if problem := _download(url, destination, sha256):
        remedy = (
            f"put the file at {Path(mirror) / relative_path}, where {MIRROR_VARIABLE} points"
            if mirror
            else f"set {MIRROR_VARIABLE} to a folder that holds it as {relative_path}"
        )
        raise WorkFailed(f"Could not download {url}: {problem}. Try again, or fetch it another way and {remedy}.")
    return destination


def _download(url: str, destination: Path, sha256: str) -> str | None:
    """Returns what went wrong, if anything did. The file appears whole and verified, or not at all."""
    import httpx

    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}.draft")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response, draft.open("wb") as file:
            if not response.is_success:
                return f"the server answered {response.status_code}"
            file.writelines(response.iter_bytes())
        if sha256_of(draft) != sha256:
            return "what arrived has the wrong checksum"
        draft.replace(destination)
        return None
    except (httpx.HTTPError, OSError) as error:
        return str(error).rstrip(".") or type(error).__name__
    finally:
        if draft.exists():
            draft.unlink()
