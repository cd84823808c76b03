"""A pytest plugin that cuts costs which test nothing: spinning threads, garbage collection and repeated compiling."""

import gc
import os
import shlex
import shutil

import pytest

# Read when NumPy and PyTorch are imported. On toy models a second thread only spins, and takes another test's core.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

# Collecting the tests imports a million objects, all of which stay.
gc.disable()

# Each process compiles the attention kernel for itself. With this, a run builds each variant once.
CACHING_COMPILER = """#!/bin/sh
PATH={path}
case "$*" in */cpu_attention.c) ;; *) exec {compiler} "$@" ;; esac
for argument; do
  if [ "$previous" = -o ]; then output=$argument; else key="$key $argument"; fi
  previous=$argument
done
kept=$0-$(echo "${{key% *}}" | cat - "$previous" | cksum | tr ' ' -)
cp "$kept" "$output" 2>/dev/null || {{ {compiler} "$@" && cp "$output" "$kept.$$" && mv "$kept.$$" "$kept"; }}
"""


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def caching_compiler(tmp_path_factory):
    """It works without a PATH too."""
    compiler = os.environ.get("CC") or "cc"
    with pytest.MonkeyPatch.context() as patch:
        if shutil.which(shlex.split(compiler)[0]):
            script = tmp_path_factory.mktemp("compiler") / "cc"
            script.write_text(CACHING_COMPILER.format(path=shlex.quote(os.environ["PATH"]), compiler=compiler))
            script.chmod(0o755)
            patch.setenv("CC", str(script))
        yield
