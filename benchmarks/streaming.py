"""Peak memory and processor time of `transduce translate` as its input grows, with a model too tiny to hide them."""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from tabulate import tabulate

from benchmarks.counting_model import save_counting_model
from benchmarks.interleaving import hardware
from benchmarks.translation import multi30k
from workers.engines import ENGINES
from workers.tokenizers.subwords import Tokenizer

SHAPE = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 64, "d_ff": 64, "heads": 1}
# A child's peak starts from its parent's, so a small process stands between this one and the command.
MEASURE = """
import resource, subprocess, sys
with open(sys.argv[1], "wb") as output:
    subprocess.run(sys.argv[2:], stdout=output, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(model: Path, engine: str, sentences: list[str], count: int) -> tuple[float, float]:
    """Seconds and MiB, for `count` lines that all differ."""
    source, output = model.with_name("source.txt"), model.with_name("output.txt")
    lines = (f"{number} {sentence}\n" for number, sentence in enumerate(islice(cycle(sentences), count)))
    source.write_text("".join(lines), encoding="utf-8")
    command = [
        str(Path(sys.executable).with_name("transduce")),
        "translate",
        str(model),
        str(source),
        "--engine",
        engine,
    ]
    with model.with_name("notices.txt").open("w+") as notices:
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, str(output), *command],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=notices,
        )
        if done.returncode or output.read_bytes().count(b"\n") != count:
            notices.seek(0)
            raise SystemExit(f"The command did not give {count} lines.\n{notices.read()[-2000:]}")
    seconds, mebibytes = map(float, done.stdout.split())
    return seconds, mebibytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--engine", choices=ENGINES, default="auto")
    options = parser.parse_args()
    sentences = [source for source, _ in multi30k("train")]
    with tempfile.TemporaryDirectory() as scratch:
        model = save_counting_model(Path(scratch) / "model", Tokenizer.learn(sentences, 1000), 3, **SHAPE)
        start, mebibytes = measure(model, options.engine, sentences, 1)
        rows: list[tuple[int, float, float | None, float]] = [(1, start, None, mebibytes)]
        for count in options.lines:
            seconds, mebibytes = measure(model, options.engine, sentences, count)
            rows.append((count, seconds, 1000 * (seconds - start) / count, mebibytes))
    print(f"{hardware()}, 1 thread, engine {options.engine}\n")
    print(tabulate(rows, ["Lines", "Processor s", "ms a line after start-up", "Peak MiB"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
