"""Python runs this at its start, as a copy of it is on the PYTHONPATH of the embedded Ray.

Ray's workers and our jobs' drivers are run in a fork of server.py. The process that was started stays as the fork's
stand-in: it passes signals on, and each of the two ends when the other does. Without the server, it runs by itself.
"""

# Every Python process pays for what is imported here, so pathlib is not.
# ruff: noqa: PTH109, PTH120

import os
import sys

# For the server's imports. Ray gives a new worker 60 s in all.
PATIENCE_SECONDS = 30


def stand_in(folder: str, arguments: list[str]) -> None:
    """Returns only if no fork was made."""
    import marshal
    import signal
    import socket

    own = os.getcwd() if arguments[0] == "-m" else os.path.dirname(arguments[0])
    path = sys.path if sys.flags.safe_path else [own, *sys.path]
    blocked = list(map(int, signal.pthread_sigmask(signal.SIG_BLOCK, [])))
    keeper = socket.socket(socket.AF_UNIX)
    try:
        with socket.socket(socket.AF_UNIX) as server:
            server.settimeout(PATIENCE_SECONDS)
            server.connect(f"{folder}/server")
            server.sendall(marshal.dumps(dict(os.environ)))
            keeper.connect(server.recv(4096))
        socket.send_fds(keeper, [b"."], [0, 1, 2])
        keeper.sendall(marshal.dumps((os.getpid(), arguments, dict(os.environ), os.getcwd(), path, blocked)))
        replies = keeper.makefile("rb")
        fork = int(replies.readline())
    except (OSError, ValueError):
        keeper.close()
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: os.kill(fork, number))
    if not (reply := replies.readline()):  # the keeper was killed
        os.kill(fork, signal.SIGKILL)
    if (status := int(reply or -signal.SIGKILL)) < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def _should_be_forked(arguments: list[str]) -> bool:
    if not arguments:
        return False
    if arguments[0].endswith("/setup_worker.py"):  # it only sets a job's environment, and then starts the worker
        return True
    is_driver = arguments[0] == "-m" and arguments[1].startswith("orchestrator.entrypoints.")
    # Somebody else's job may bring other libraries.
    return os.environ.get("TRANSDUCE_WARM_STARTS") == "1" and (is_driver or arguments[0].endswith("/default_worker.py"))


def _run_the_one_that_this_hides(folder: str) -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != folder])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if _should_be_forked(sys.orig_argv[1:]):
        stand_in(os.path.dirname(__file__), sys.orig_argv[1:])
    _run_the_one_that_this_hides(os.path.dirname(__file__))
