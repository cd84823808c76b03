"""`transduce translate`"""

import json
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from jobs.console import say
from jobs.options import Alpha, BatchSize, Beam, Device, Engine, Model
from workers.translation.defaults import BATCH_SIZE

# Lines are sorted by length within a window of this many batches.
WINDOW_BATCHES = 16


def translate(
    model: Model,
    file: Annotated[Path | None, typer.Argument(help="Default: standard input.")] = None,
    engine: Engine = "auto",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    n_best: Annotated[int | None, typer.Option(min=1, help="Print a JSON line with this many translations.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the input, if it is not Unicode.")] = None,
) -> None:
    """Translate a file: one line out for each line in. Needs no cluster."""
    import workers
    from orchestrator.models import locate_model
    from workers.corpora.lines import read_lines, stream_lines

    translator = workers.load(locate_model(model).folder, device)
    if beam is None and n_best and n_best > translator.decode.beam:
        say(f"The beam is widened from {translator.decode.beam} to {n_best}, which may change the best translation.")
        beam = n_best
    search = translator.search_config(beam, alpha)
    if file is None or str(file) == "-":
        # A reader of its own: at exit, Python aborts if a thread is still blocked on sys.stdin's.
        lines = stream_lines(open(sys.stdin.fileno(), "rb", closefd=False), "standard input", encoding)  # noqa: SIM115
    else:
        lines = read_lines(file, encoding)
    number = 0
    for window in windows(lines, WINDOW_BATCHES * batch_size):
        for line, result in zip(window, translator.search(window, search, n_best or 1, batch_size), strict=True):
            number += 1
            for warning in result.warnings:
                say(f"Line {number}: {warning}.")
            if n_best is None:
                sys.stdout.write(result.text + "\n")
            else:
                translations = [asdict(candidate) for candidate in result.candidates]
                reply = {"source": line, "translations": translations, "warnings": result.warnings}
                sys.stdout.write(json.dumps(reply, ensure_ascii=False) + "\n")
        sys.stdout.flush()


def windows(lines: Iterable[str], size: int) -> Iterator[list[str]]:
    """Up to `size` lines at a time, but never waiting for more than one, so that a pipe is answered as it goes."""
    arrived: queue.Queue[str | Exception | None] = queue.Queue(size)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[str] = []
    while isinstance(item := arrived.get(), str):
        window.append(item)
        if len(window) == size or arrived.empty():
            yield window
            window = []
    if window:
        yield window
    if item is not None:
        raise item
