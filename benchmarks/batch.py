"""`transduce batch` against `transduce translate`, each as a whole command; or a batch's memory at two sizes."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from string import ascii_lowercase

import psutil
from tabulate import tabulate

from benchmarks.interleaving import hardware, per_second, table, take_turns
from benchmarks.own_stack import own_stack
from orchestrator.client.submission import Submitted
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.warm import SWITCH
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from workers.corpora.catalogue import resolve_data
from workers.textfiles.lines import read_lines

TRANSDUCE = (sys.executable, "-P", "-c", "from jobs.cli import main; main()")
# By a part of a process's command line.
ROLES = {"driver": "orchestrator.entrypoints.attempt", "engine": "ray::MapWorker"}


def transduce(*arguments: object) -> str:
    done = subprocess.run([*TRANSDUCE, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def speed(model: Path, count: int, rounds: int, folder: Path) -> None:
    """Multi30k's training sentences, as often as it takes. Neither command remembers a line that it has seen."""
    english = resolve_data(["multi30k:train"], "en", "de")[0]
    file = write_lines(folder / "in.en", islice(cycle(read_lines(english)), count))
    direction = "--source=en", "--target=de"
    commands = {
        "translate": ("translate", model, file, "--output", folder / "translated", *direction),
        "batch": ("batch", model, file, "--output", folder / "out", *direction),
    }
    transduce("translate", model, write_lines(folder / "one.en", ["A dog."]), *direction)  # converts the model
    contenders = {name: per_second(partial(transduce, *words), count) for name, words in commands.items()}
    print(table(take_turns(contenders, rounds, warm_up=False), "lines a second", ["translate"]))
    if (folder / "translated").read_bytes() != (folder / "out" / file.name).read_bytes():
        raise SystemExit("The two outputs differ.")
    print(f"\nThe outputs for {count:,} lines are the same.")


def memory(counts: list[int], folder: Path) -> None:
    """A model that writes one word, and lines of one made-up word, so that a million take minutes."""
    os.environ[SWITCH] = "0"  # a fork would show neither its own command line nor its own size
    from benchmarks.counting_model import save_counting_model
    from workers.tokenizers.subwords import Tokenizer

    generator = random.Random(0)

    def words(count: int) -> Iterable[str]:
        return ("".join(generator.choices(ascii_lowercase, k=5)) for _ in range(count))

    shape = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 16, "d_ff": 16, "heads": 1}
    model = save_counting_model(folder / "model", Tokenizer.learn(list(words(1000)), 320), 1, **shape)
    rows = []
    for count in counts:
        file = write_lines(folder / "in.en", words(count))
        submitted = transduce("batch", model, file, "--output", folder / "out", "--beam=1", "--detach", "--json")
        peaks = peak_megabytes(Submitted(Records(), json.loads(submitted)["job_id"]))
        rows.append([f"{count:,}", *(f"{peaks[role]:,.0f}" for role in ROLES)])
    print(tabulate(rows, ["Lines", *(f"{role}, MB" for role in ROLES)], "github", disable_numparse=True))


def peak_megabytes(job: Submitted) -> dict[str, float]:
    """The largest resident size of any process in each role, looked at twice a second."""
    peaks = dict.fromkeys(ROLES, 0.0)
    while (record := job.record()).status == "running":
        for process in EmbeddedStack().members():
            with suppress(psutil.Error):
                for role in (role for role, mark in ROLES.items() if mark in " ".join(process.cmdline())):
                    peaks[role] = max(peaks[role], process.memory_info().rss / 1e6)
        time.sleep(0.5)
    if record.status != "succeeded":
        raise SystemExit(record.state.error)
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    timing = modes.add_parser("speed")
    timing.add_argument("model", help="a MODEL that translates English to German")
    timing.add_argument("--lines", type=int, default=100_000, help="enough for minutes: a job takes seconds to start")
    timing.add_argument("--rounds", type=int, default=2)
    modes.add_parser("memory").add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    model = locate_model(arguments.model).folder if arguments.mode == "speed" else None
    with own_stack() as folder:
        transduce("up")
        if model:
            speed(model, arguments.lines, arguments.rounds, folder)
        else:
            memory(arguments.lines, folder)
    print(f"\n{hardware()}")


if __name__ == "__main__":
    main()
