"""Checks and times training and translation on one GPU, in under 8 minutes, and writes one JSON report.

It needs no Ray and no MLflow. The timings need Multi30k, which TRANSDUCE_DATA_MIRROR can supply without a network.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any

from benchmarks.gpu import checks, timings
from benchmarks.gpu.bench import Bench
from benchmarks.gpu.supervisor import PASSED, Part, run_parts
from workers.base.files import write_json

FORMAT_VERSION = 1
SECONDS_IN_ALL = 460
SECONDS_FOR_A_PART = 150
# What matters most comes first, in case the time runs out.
PARTS: dict[str, Part] = {
    "machine": checks.machine,
    "gradients-fp32": partial(checks.gradients, precision="fp32"),
    "gradients-bf16": partial(checks.gradients, precision="bf16"),
    "compiled": checks.compiled,
    "product": timings.product,
    "base": partial(timings.training, preset="base"),
    "launches": timings.launches,
    **{f"zero-{stage}": partial(checks.updates, stage=stage) for stage in range(4)},
    "muon": partial(checks.updates, stage=1, optimizer="muon"),
    "resume": checks.resume,
    "search": checks.search,
    "out-of-memory": checks.out_of_memory,
    "big": partial(timings.training, preset="big"),
    "translation": timings.translation,
    "base-fast": partial(timings.training, preset="base-fast"),
}


def main(arguments: Sequence[str] | None = None, context: BaseContext | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu runs it all at a small size")
    parser.add_argument("--output", type=Path, default=Path("gpu-report.json"))
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS), metavar="PART")
    options, started = parser.parse_args(arguments), time.monotonic()
    if options.device == "cuda" and (problem := checks.why_no_gpu()):
        parser.error(f"{problem} `transduce doctor` says more, and --device cpu runs everything at a small size.")
    if options.output.is_dir() or not options.output.absolute().parent.is_dir():
        parser.error(f"--output must name a file in a folder that exists, not {options.output}.")
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        parts, bench = {name: PARTS[name] for name in options.parts}, Bench(options.device, Path(scratch))
        limits = SECONDS_FOR_A_PART, SECONDS_IN_ALL
        for name, result in run_parts(parts, bench, *limits, context or multiprocessing.get_context("spawn")):
            results[name] = result
            print(f"{name}: {json.dumps({key: result[key] for key in result if key != 'traceback'})}", flush=True)
            passed = len(results) == len(parts) and all(each["status"] == PASSED for each in results.values())
            summary = {"device": options.device, "passed": passed, "seconds": round(time.monotonic() - started)}
            write_json(options.output, {"format_version": FORMAT_VERSION, **summary, "parts": results})
    failed = [name for name, result in results.items() if result["status"] != PASSED]
    print(f"{'Not passed: ' + ', '.join(failed) if failed else 'All parts passed'}. The report is {options.output}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
