"""Runs `transduce` as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.forks import run_python

TRANSDUCE = str(Path(sys.executable).with_name("transduce"))
MAIN = "from jobs.cli import main; main()"


def transduce(*arguments, expect=0, cwd=None, stdin=None, env=None, executable=False):
    """In a process of its own. With `executable` it is the installed script, which spends seconds on imports."""
    if executable:
        command, environment = [TRANSDUCE, *map(str, arguments)], os.environ | (env or {})
        done = subprocess.run(
            command, input=stdin or "", cwd=cwd, env=environment, capture_output=True, encoding="utf-8"
        )
    else:
        done = run_python(MAIN, *arguments, name=TRANSDUCE, cwd=cwd, stdin=stdin or "", env=env)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def transduce_json(*arguments, **options):
    return json.loads(transduce(*arguments, "--json", **options).stdout)


def write_yaml(path, content):
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def eventually(check, seconds=240, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result
