"""Our own packages as the archive that Ray jobs run from. The user's working directory is never shipped."""

import hashlib
import io
import subprocess
import zipfile
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

CODE_ROOT = Path(__file__).resolve().parents[2]
SHIPPED_PACKAGES = ("model", "workers", "orchestrator")


@cache
def code_archive() -> bytes:
    """The same bytes for the same code."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for package in SHIPPED_PACKAGES:
            for path in sorted((CODE_ROOT / package).rglob("*")):
                if path.is_file() and "__pycache__" not in path.parts:
                    archive.writestr(zipfile.ZipInfo(path.relative_to(CODE_ROOT).as_posix()), path.read_bytes())
    return buffer.getvalue()


def code_hash() -> str:
    return hashlib.sha256(code_archive()).hexdigest()[:20]


def code_versions() -> dict[str, Any]:
    versions = {"code_hash": code_hash()}
    with suppress(PackageNotFoundError):
        versions["version"] = version("transduce")
    if (CODE_ROOT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            versions["git_commit"] = subprocess.check_output(command, cwd=CODE_ROOT, text=True).strip()
    return versions
