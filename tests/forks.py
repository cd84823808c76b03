"""New processes, forked from a server that has imported the large libraries. That saves each of them seconds."""

import atexit
import multiprocessing
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess
from types import ModuleType

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.preloaded"])


def start_afresh(environment):
    """Replaces what a fork has from the server and a new process would not."""
    import numpy
    import torch

    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    numpy.random.seed()
    torch.seed()


def _execute(program, argv, cwd, environment, stdin, outputs):
    start_afresh(environment)
    os.chdir(cwd)
    os.dup2(stdin.fileno(), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.stdin, sys.stdout = (os.fdopen(number, mode, encoding="utf-8") for number, mode in enumerate("rw"))
    sys.argv, sys.modules["__main__"] = argv, ModuleType("__main__")
    try:
        exec(program, vars(sys.modules["__main__"]))
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves them out


def _feed(pipe, content):
    with pipe, suppress(BrokenPipeError), os.fdopen(pipe.fileno(), "wb", closefd=False) as stream:
        stream.write(content)


def run_python(program, *arguments, name="-c", cwd=None, stdin="", env=None):
    """Like `python -c`, with `env` added to the environment. What it writes comes back with its line ends unchanged."""
    argv = [name, *map(str, arguments)]
    reading, writing = FORKS.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        settings = argv, cwd or Path.cwd(), os.environ | (env or {}), reading, outputs
        process = FORKS.Process(target=_execute, args=(program, *settings))
        with reading:
            process.start()
        threading.Thread(target=_feed, args=(writing, stdin.encode()), daemon=True).start()
        try:
            process.join()
        finally:
            process.kill()
        return CompletedProcess(argv, process.exitcode, *(path.read_bytes().decode() for path in outputs))
