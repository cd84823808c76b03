"""Keeps a benchmark away from the user's own home, cluster and MLflow."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.cluster.embedded import EmbeddedStack


@contextmanager
def own_stack() -> Iterator[Path]:
    """Gives a scratch folder. A stack that is started inside the block ends with it."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
            os.environ.pop(name, None)
        os.environ["TRANSDUCE_HOME"] = f"{scratch}/home"
        try:
            yield Path(scratch)
        finally:
            EmbeddedStack().down()
