"""What a machine needs besides GPUs."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from orchestrator.cluster.checks import Finding, Subject

LIBRARIES = ("deepspeed", "filelock", "mlflow", "pyarrow", "sacrebleu", "safetensors", "sentencepiece", "torch")
INSTALL = "Install Transduce's dependencies there."
MAX_DETAIL_LENGTH = 300
MIN_FREE_BYTES = 500 * 10**6
# The checkpoints that `base` averages, its corpus, and the prepared copy of that.
AMPLE_FREE_BYTES = 10 * 10**9


def tried(subject: Subject, attempt: Callable[[], object], success: str, remedy: str = "") -> Finding:
    try:
        attempt()
    except ImportError as error:
        return Finding("libraries", "problem", str(error.name), INSTALL)
    except Exception as error:
        detail = (str(error).splitlines() or [type(error).__name__])[0][:MAX_DETAIL_LENGTH]
        return Finding(subject, "problem", detail.rstrip("."), remedy)
    return Finding(subject, "ok", success)


def libraries() -> Finding:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        return Finding("libraries", "problem", ", ".join(missing), INSTALL)
    return Finding("libraries", "ok", "All are installed")


def compiler() -> Finding:
    """By building and loading a real kernel."""
    import torch

    from model.kernels.cpu_attention import compiled

    try:
        compiled(8, torch.float32)
    except RuntimeError as error:
        detail = f"CPUs train and translate more slowly, as no kernel can be built: {' '.join(str(error).split())}"
        return Finding("compiler", "warning", detail, "Install one, such as Debian's gcc and libc6-dev, or set CC.")
    return Finding("compiler", "ok", "It builds the CPU kernels")


def disks() -> Iterator[Finding]:
    from workers.base.home import transduce_home

    yield disk(transduce_home(create=False), AMPLE_FREE_BYTES, "Run `transduce clean`, or move TRANSDUCE_HOME.")
    yield disk(Path(tempfile.gettempdir()), MIN_FREE_BYTES, "Free some space, or set TMPDIR.")


def disk(folder: Path, ample_bytes: int, remedy: str) -> Finding:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    detail = f"{free / 1e9:.1f} GB are free for {folder}"
    if free >= ample_bytes:
        return Finding("disk", "ok", detail)
    return Finding("disk", "problem" if free < MIN_FREE_BYTES else "warning", detail, remedy)


def ports(host: str, usual: Mapping[str, int]) -> Finding:
    """`usual` are those of the services that are still to start."""
    from orchestrator.base.processes import SPARE_PORTS, free_port

    spare = f"from {SPARE_PORTS[0]} to {SPARE_PORTS[-1]}"
    remedy = f"Bring the interface of {host} up, and leave some ports {spare} free."
    listening = tried("ports", lambda: free_port(host=host), f"Services can listen on {host}", remedy)
    if listening.level != "ok":
        return listening
    if taken := [f"{port} ({name})" for name, port in usual.items() if free_port(port, host) != port]:
        detail = f"Other programs hold {', '.join(taken)}, so ports {spare} will stand in"
        return Finding("ports", "warning", detail, "`transduce status` prints the addresses in use.")
    return listening


def shared_storage(marker: str) -> Finding:
    """`marker` is a file that the submitter has written."""

    def use() -> None:
        from workers.base.locations import Location

        if not Location(marker).exists():
            raise FileNotFoundError("a file that the submitter put there is not seen")
        answer = Location(f"{marker}-{uuid.uuid4().hex}")
        answer.write_bytes(b"")
        answer.remove()

    remedy = "Set `storage` to a folder that all nodes share, or to s3://bucket/path."
    return tried("storage", use, f"{marker.rpartition('/')[0]} is shared", remedy)


def mlflow(run_id: str | None = None) -> Finding:
    """With a run, its artifacts are read too."""

    def use() -> None:
        from orchestrator.tracking.records import Records
        from orchestrator.tracking.store import SQLITE, tracking_uri

        uri = tracking_uri()
        if uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).exists():  # opening it would create it
            raise FileNotFoundError("that file is on the submitter's machine")
        records = Records()
        if run_id:
            records.config(run_id)

    remedy = "Set MLFLOW_TRACKING_URI to a server that all nodes reach, and whose artifacts they reach too."
    return tried("mlflow", use, "It answers", remedy)
