"""What a test needs of the machine. CI has it all, so there a test that lacks something fails instead of skipping."""

import os
import shutil

import pytest


def need(present, what):
    __tracebackhide__ = True
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_program(*names):
    """The path of the first of them that is installed."""
    path = next(filter(None, map(shutil.which, names)), None)
    need(path, f"{' or '.join(names)} on the path")
    return path
