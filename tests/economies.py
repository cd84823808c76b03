"""A pytest plugin that cuts costs which test nothing: spinning threads and garbage collection."""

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

COMPILER = """#!/bin/sh
PATH={path}
exec {compiler} "$@"
"""


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def compiler_without_path(tmp_path_factory):
    """For ranks that are given no PATH, to show that DeepSpeed compiles nothing."""
    compiler = os.environ.get("CC") or "cc"
    with pytest.MonkeyPatch.context() as patch:
        if shutil.which(shlex.split(compiler)[0]):
            script = tmp_path_factory.mktemp("compiler") / "cc"
            script.write_text(COMPILER.format(path=shlex.quote(os.environ["PATH"]), compiler=compiler))
            script.chmod(0o755)
            patch.setenv("CC", str(script))
        yield
