"""Where Transduce keeps its state."""

import os
from pathlib import Path


def transduce_home() -> Path:
    return Path(os.environ.get("TRANSDUCE_HOME") or "~/.transduce").expanduser().resolve()
