"""Time and peak memory of preparing a corpus and copies of it, each in a job of its own on the embedded stack."""

import argparse
import json
import os
import resource
import shlex
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
from tabulate import tabulate

from benchmarks.interleaving import hardware
from workers.textfiles.lines import read_lines

PROJECTED_PAIRS = 36_000_000
DEV_PAIRS = 3000
VOCAB_SIZE = 32_000


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def _with_usage(function: Callable[[Any], Any], item: Any) -> tuple[Any, int, tuple[float, float]]:
    return function(item), os.getpid(), (time.process_time(), peak_megabytes())


def measure(folder: Path, on_ray: bool) -> dict[str, Any]:
    """Runs in the job's driver. CPU time is the driver's and its tasks', and leaves out Ray's own services."""
    import ray

    from orchestrator.cluster.parallel import ray_mapper
    from workers.dataset.data_config import DataConfig
    from workers.dataset.preparation import prepare

    ray.init()
    usage: dict[int, tuple[float, float]] = {}  # of the other processes
    marks: dict[str, tuple[float, float, float, float]] = {}

    def mapper(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
        inner: Any = ray_mapper() if on_ray else map
        for result, process, used in inner(partial(_with_usage, function), items):
            usage.update({} if process == os.getpid() else {process: used})
            yield result

    def mark(phase: str) -> None:
        now = time.perf_counter(), time.process_time(), sum(cpu for cpu, _ in usage.values()), peak_megabytes()
        marks.setdefault(phase.split()[0], now)

    files = {split: [str(folder / f"{split}.{side}") for side in ("source", "target")] for split in ("train", "dev")}
    rules = {"drop_duplicates": True, "drop_overlap": False}  # the paper's presets keep overlap, and add no variants
    keys = {"source": "en", "target": "fr", "vocab_size": VOCAB_SIZE, "clean": rules, "augment": False}
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        data = prepare(DataConfig.model_validate(keys | files), Path(cache), mapper=mapper, progress=mark)
        mark("done")
    return {
        "pairs": data.manifest["reports"][0]["read"],
        "kept": data.corpus_sizes[0],
        "marks": marks,
        "task_megabytes": max((peak for _, peak in usage.values()), default=0),
    }


def write_copies(files: list[Path], copies: int, folder: Path) -> None:
    """Later copies end in their number, so that none is dropped as a duplicate."""
    for path, side in zip(files, ("source", "target"), strict=True):
        with (folder / f"dev.{side}").open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in islice(read_lines(path), DEV_PAIRS))
        with (folder / f"train.{side}").open("w", encoding="utf-8") as file:
            text = "".join(f"{line}\n" for line in read_lines(path))
            file.writelines(text.replace("\n", f" {copy}\n") if copy else text for copy in range(copies))


def run_as_job(folder: Path, on_ray: bool) -> dict[str, Any]:
    from orchestrator.base.code_archive import CODE_ROOT
    from orchestrator.client.startup import started_cluster
    from orchestrator.cluster.embedded import EmbeddedStack
    from orchestrator.cluster.ray_api import JOB_SETTINGS

    cluster, name = started_cluster(None), f"benchmark-{uuid.uuid4().hex}"
    if not cluster.embedded:
        raise SystemExit("This runs on the embedded stack. Unset RAY_ADDRESS.")
    program = (
        "import json, pathlib; from benchmarks.preparation import measure; "
        f"folder = pathlib.Path({str(folder)!r}); (folder / {name!r}).write_text(json.dumps(measure(folder, {on_ray})))"
    )
    job = {
        "submission_id": name,
        "entrypoint": shlex.join([sys.executable, "-c", program]),
        "runtime_env": {"env_vars": JOB_SETTINGS | {"PYTHONPATH": str(CODE_ROOT), "TRANSDUCE_HOME": str(folder)}},
    }
    headers = {"Authorization": f"Bearer {EmbeddedStack().token_file.read_text()}"}
    httpx.post(f"{cluster.url}/api/jobs/", json=job, headers=headers, timeout=60, trust_env=False).raise_for_status()
    while (attempt := cluster.attempt(name)) and attempt.is_live:
        time.sleep(2)
    if not (folder / name).exists():
        raise SystemExit(cluster.logs(name))
    return dict(json.loads((folder / name).read_text()))


def describe(run: dict[str, Any], on_ray: bool) -> str:
    phases, marks = list(run["marks"]), list(run["marks"].values())
    rows = [
        [phase, *(after[index] - before[index] for index in range(3)), after[3]]
        for phase, before, after in zip(phases, marks, marks[1:], strict=False)
    ]
    # The vocabulary's sample has a fixed size, and the other phases grow with the corpus.
    scales = [1 if row[0] == "learning" else PROJECTED_PAIRS / run["pairs"] for row in rows]
    totals = [sum(row[column] for row in rows) for column in (1, 2, 3)]
    projected = [sum(row[column] * scale for row, scale in zip(rows, scales, strict=True)) for column in (1, 2, 3)]
    rows += [["all", *totals, marks[-1][3]], [f"projected to {PROJECTED_PAIRS:,}", *projected, None]]
    how = f"on Ray, where a task's process peaked at {run['task_megabytes']:.0f} MB" if on_ray else "in one process"
    headers = ["", "wall s", "driver CPU s", "tasks' CPU s", "driver's peak MB so far"]
    return f"{run['pairs']:,} pairs ({run['kept']:,} kept) {how}\n{tabulate(rows, headers, 'github', floatfmt='.1f')}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, type=Path, metavar="FILE", help="aligned English and French text")
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--serial", action="store_true", help="use no Ray tasks")
    options = parser.parse_args()
    print(hardware())
    for copies in options.copies:
        with tempfile.TemporaryDirectory() as folder:
            write_copies(options.files, copies, Path(folder))
            print(describe(run_as_job(Path(folder), not options.serial), not options.serial), flush=True)


if __name__ == "__main__":
    main()
