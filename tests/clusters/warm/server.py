"""Usage: server.py FOLDER

Imports the large libraries once, and runs the programs of sitecustomize.py's stand-ins in forks. A job has about six
processes, and each would spend 3 to 12 s on imports. The product is not imported here: a fork finds it where a new
process would, in the code that the job has shipped.

Ray reads its settings at import, so a branch of this server imports it for each set of them.
"""

import atexit
import ctypes
import gc
import importlib
import os
import pickle
import re
import runpy
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

LIBRARIES = """
    babel.numbers ctranslate2 deepspeed fastapi httpx mlflow.pyfunc mlflow.store.model_registry.sqlalchemy_store
    mlflow.store.tracking.sqlalchemy_store optuna pandas pyarrow.dataset pyarrow.fs sacrebleu safetensors.torch
    scipy.stats sentencepiece torch._dynamo torch._inductor.lowering torch._inductor.scheduler uvicorn
"""
RAY = """
    ray.dashboard.modules.job.job_supervisor ray.serve._private.controller ray.serve._private.proxy
    ray.serve._private.replica ray.train.torch ray.tune
"""
# The others are read at run time, and differ from job to job or from node to node.
READ_AT_IMPORT = re.compile(
    r"RAY_(?!JOB_|NODE_ID|RAYLET_|ADDRESS|API_SERVER|TMPDIR|TRAIN_|EXPERIMENTAL_|WARN_|worker_)"
)


def preload(names):
    gc.disable()
    for name in names.split():
        importlib.import_module(name)
    gc.freeze()
    gc.enable()


def listener_at(path):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(128)
    return listener


def replace_environment(environment):
    os.environ.clear()
    os.environ.update(environment)


def serve(listener, folder):
    """Tells each stand-in the address of the branch for its settings."""
    branches = {}
    while True:
        with listener.accept()[0] as connection, suppress(EOFError, OSError):
            environment = pickle.load(connection.makefile("rb"))
            settings = frozenset(item for item in environment.items() if READ_AT_IMPORT.match(item[0]))
            if settings not in branches:
                branches[settings] = folder / f"branch-{len(branches)}"
                print(branches[settings], sorted(settings), flush=True)
                with listener_at(branches[settings]) as branch:
                    if not os.fork():
                        replace_environment(environment)
                        serve_branch(branch)
            connection.sendall(bytes(branches[settings]))


def serve_branch(listener):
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


def keep(connection):
    """Ties a fork's life to its stand-in's."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 4)
    request = pickle.load(connection.makefile("rb"))
    if not (fork := os.fork()):
        os.setpgid(0, 0)
        connection.close()
        os._exit(run(descriptors, *request))

    def kill_once_abandoned():
        with suppress(OSError):
            connection.recv(1)
        os.killpg(fork, signal.SIGKILL)

    threading.Thread(target=kill_once_abandoned).start()
    with suppress(OSError):
        connection.sendall(b"%d\n" % fork)
    status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
    with suppress(OSError):
        connection.sendall(b"%d\n" % status)
    os._exit(0)


def run(descriptors, arguments, environment, cwd, path, blocked_signals):
    """Becomes what `python ARGUMENTS` would be in the stand-in's place, and returns its exit status."""
    *streams, mounts = descriptors
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, buffering=1, encoding="utf-8", closefd=False) for number, mode in enumerate("rww")
    )
    if not os.path.samestat(os.fstat(mounts), Path("/proc/self/ns/mnt").stat()):
        assert ctypes.CDLL(None).setns(mounts, 0) == 0
    for descriptor in descriptors:
        os.close(descriptor)
    os.chdir(cwd)
    replace_environment(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked_signals)
    tempfile.tempdir = None
    sys.modules["numpy"].random.seed()
    sys.path[:] = path
    sys.path_importer_cache.clear()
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
    threading._shutdown()
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with listener_at(Path(sys.argv[1], "server")) as first:  # before the imports, so that nobody need wait for it
        preload(LIBRARIES)
        serve(first, Path(sys.argv[1]))
