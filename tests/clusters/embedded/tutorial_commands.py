"""Runs the commands of docs/tutorial.md in one shell, as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from orchestrator.base.code_archive import CODE_ROOT
from tests.needs import need_program

BLOCK = re.compile(r"^(<!-- not run.*\n)?```sh\n((?:.*\n)*?)```$", re.MULTILINE)
SHORT_TRAINING = "train.steps=20 train.warmup=5 train.validate_every=20"
# The usual port is taken.
ENDPOINT = """$(transduce status | awk '$1 == "endpoint" {print $2}')"""
SEPARATOR = "--- end of the block ---\n"


def blocks():
    return [block for skipped, block in BLOCK.findall((CODE_ROOT / "docs/tutorial.md").read_text()) if not skipped]


def run_tutorial(folder):
    """Each block's output, by its text. The last block would take the shared stack down, and is left out."""
    need_program("curl")
    *kept, last = blocks()
    assert last == "transduce down\n"
    script = "".join(f"{block}echo {SEPARATOR}" for block in kept).replace("http://127.0.0.1:5000", ENDPOINT)
    script = re.sub(r"(?m)^transduce train .*", rf"\g<0> {SHORT_TRAINING}", script)
    (folder / "examples").symlink_to(CODE_ROOT / "examples")
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    shell = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(shell, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return dict(zip(kept, done.stdout.split(SEPARATOR)[:-1], strict=True))
