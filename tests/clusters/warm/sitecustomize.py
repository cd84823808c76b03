"""Python runs this at its start, as the folder is on the PYTHONPATH of the tests' clusters.

While server.py is listening, the programs named here are run in a fork of that server. The process that was started
stays as the fork's stand-in: it passes signals on, and each of the two ends when the other does.
"""

# Every Python process pays for what is imported here, so pathlib is not.
# ruff: noqa: PTH109, PTH120

import os
import sys

SCRIPTS = ("/setup_worker.py", "/default_worker.py", "/transduce")
MODULES = ("orchestrator.", "dashboards", "mlflow", "uvicorn", "tests.clusters.")


def stand_in(folder, arguments):
    import pickle
    import signal
    import socket

    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{folder}/server")
        server.sendall(pickle.dumps(dict(os.environ)))
        address = server.recv(4096)
    keeper = socket.socket(socket.AF_UNIX)
    keeper.connect(address)
    socket.send_fds(keeper, [b"."], [0, 1, 2, os.open("/proc/self/ns/mnt", os.O_RDONLY)])
    path = (
        sys.path
        if sys.flags.safe_path
        else [os.getcwd() if arguments[0] == "-m" else os.path.dirname(arguments[0]), *sys.path]
    )
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    keeper.sendall(pickle.dumps((arguments, dict(os.environ), os.getcwd(), path, blocked)))
    replies = keeper.makefile("rb")
    fork = int(replies.readline())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: os.kill(fork, number))
    status = int(replies.readline() or -signal.SIGKILL)
    if status < 0:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def main():
    folder, arguments = os.environ.get("WARM_STARTS_FOLDER"), sys.orig_argv[1 + sys.flags.safe_path :]
    if not (folder and arguments and os.access(f"{folder}/server", os.F_OK)):
        return
    if arguments[1].startswith(MODULES) if arguments[0] == "-m" else arguments[0].endswith(SCRIPTS):
        stand_in(folder, arguments)


main()
