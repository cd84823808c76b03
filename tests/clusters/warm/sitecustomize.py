"""Python runs this at its start, as the folder is on the tests' PYTHONPATH.

It hands more programs to the product's fork server than the embedded stack does, and those of other clusters too.
"""

# Every Python process pays for what is imported here, so pathlib is not.
# ruff: noqa: PTH123

import os
import sys

SCRIPTS = ("/setup_worker.py", "/default_worker.py", "/transduce", "_job.py")
MODULES = ("orchestrator.", "dashboards", "mlflow", "uvicorn", "tests.clusters.")


def main():
    folder, arguments = os.environ.get("WARM_STARTS_FOLDER"), sys.orig_argv[1 + sys.flags.safe_path :]
    if os.environ.get("TRANSDUCE_WARM_STARTS") == "0":
        return
    if not (folder and arguments and os.access(f"{folder}/server", os.F_OK)):
        return
    if arguments[1].startswith(MODULES) if arguments[0] == "-m" else arguments[0].endswith(SCRIPTS):
        with open(f"{folder}/sitecustomize.py") as products:
            exec(products.read(), hook := {"__name__": "hook"})
        hook["stand_in"](folder, arguments)


main()
