"""Usage: server.py FOLDER

Imports the large libraries once, and runs the programs of sitecustomize.py's stand-ins in forks. It never computes,
and no fork is used twice, so nothing passes from one program to the next. Transduce is not imported here: a fork
finds it where a new process would, in the code that its job has shipped.

Ray reads its settings at import, so a branch of this server imports it for each set of them.
"""

import atexit
import ctypes
import gc
import importlib
import marshal
import os
import re
import resource
import runpy
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

LIBRARIES = """
    babel.numbers fastapi httpx mlflow.pyfunc mlflow.store.model_registry.sqlalchemy_store
    mlflow.store.tracking.sqlalchemy_store numpy.random pandas pyarrow.dataset pyarrow.fs sacrebleu scipy.stats
    sentencepiece uvicorn
"""
# Importing these may start CUDA, which a fork then cannot use.
LIBRARIES_WITHOUT_GPU = "ctranslate2 deepspeed safetensors.torch torch._dynamo torch._inductor.lowering"
RAY = """
    ray.dashboard.modules.job.job_supervisor ray.serve._private.controller ray.serve._private.proxy
    ray.serve._private.replica ray.train ray.tune
"""
# The others are read at run time, and differ from job to job or from node to node.
READ_AT_IMPORT = re.compile(
    r"RAY_(?!JOB_|NODE_ID|RAYLET_|ADDRESS|API_SERVER|TMPDIR|TRAIN_|EXPERIMENTAL_|WARN_|ACCEL_|worker_)"
)

# By the imports. A new process would have them too.
added_variables: dict[str, str] = {}
added_paths: list[str] = []


class StandIn(NamedTuple):
    pid: int
    arguments: list[str]
    environment: dict[str, str]
    cwd: str
    path: list[str]
    blocked_signals: list[int]


def preload(names: str) -> None:
    environment, path = dict(os.environ), list(sys.path)
    gc.disable()
    for name in names.split():
        importlib.import_module(name)
    added_variables.update(os.environ.items() - environment.items())
    added_paths[:0] = (entry for entry in sys.path if entry not in path)
    gc.freeze()  # or the first collection in each fork would copy all of it
    gc.enable()


def has_gpu_driver() -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL("libnvidia-ml.so.1"))  # through which Ray finds GPUs
    return False


def listener_at(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(socket.SOMAXCONN)
    return listener


def replace_environment(environment: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update({**added_variables, **environment})


def serve(listener: socket.socket, folder: Path) -> NoReturn:
    """Tells each stand-in the address of the branch for its settings."""
    branches: dict[frozenset[tuple[str, str]], Path] = {}
    while True:
        with listener.accept()[0] as connection, suppress(EOFError, OSError):
            environment = marshal.load(connection.makefile("rb"))
            settings = frozenset(item for item in environment.items() if READ_AT_IMPORT.match(item[0]))
            if settings not in branches:
                branches[settings] = folder / f"branch-{len(branches)}"
                with listener_at(branches[settings]) as branch:
                    if not os.fork():
                        listener.close()
                        replace_environment(environment)
                        serve_branch(branch)
            connection.sendall(bytes(branches[settings]))


def serve_branch(listener: socket.socket) -> NoReturn:
    try:
        preload(RAY)
        while True:
            with listener.accept()[0] as connection:
                if not os.fork():
                    listener.close()
                    keep(connection)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


def keep(connection: socket.socket) -> NoReturn:
    """Ties a fork's life to its stand-in's."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as request:
        stand_in = StandIn(*marshal.load(request))
    if not (fork := os.fork()):
        os.setpgid(0, 0)
        connection.close()
        take_place_of(stand_in, streams)
        os._exit(run(stand_in.arguments))
    with suppress(OSError):  # here too, as the group may have to be killed before the fork has run at all
        os.setpgid(fork, fork)

    def kill_once_abandoned() -> None:
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.killpg(fork, signal.SIGKILL)

    threading.Thread(target=kill_once_abandoned).start()
    with suppress(OSError):
        connection.sendall(b"%d\n" % fork)
    status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
    with suppress(OSError):
        connection.sendall(b"%d\n" % status)
    os._exit(0)


def take_place_of(stand_in: StandIn, streams: list[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
        for number, mode in enumerate("rww")
    )
    os.chdir(stand_in.cwd)
    replace_environment(stand_in.environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, stand_in.blocked_signals)
    with suppress(OSError):  # Ray lets its workers open more files, and has them killed first when memory runs out
        resource.setrlimit(resource.RLIMIT_NOFILE, resource.prlimit(stand_in.pid, resource.RLIMIT_NOFILE))
        Path("/proc/self/oom_score_adj").write_text(Path(f"/proc/{stand_in.pid}/oom_score_adj").read_text())
    tempfile.tempdir = None
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # Python's own generator does that by itself
    sys.path[:] = [*added_paths, *stand_in.path]
    sys.path_importer_cache.clear()


def run(arguments: list[str]) -> int:
    """Does what `python ARGUMENTS` would, and returns its exit status."""
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
        status = 0
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
        status = 1 if isinstance(ending.code, str) else ending.code or 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        status = 1
    # As Python ends, but for taking the modules apart.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    return status


def main(folder: Path) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with listener_at(folder / "server") as listener:  # before the imports, so that a stand-in waits for them
        preload(LIBRARIES if has_gpu_driver() else LIBRARIES + LIBRARIES_WITHOUT_GPU)
        serve(listener, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
