"""Homes whose MLflow store is copied from one empty store, as its migrations take seconds."""

import os
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from orchestrator.tracking.store import embedded_database

DATABASE = "mlflow/mlflow.db"


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, TRANSDUCE_HOME=home):
        embedded_database()
        return Path(home, DATABASE).read_bytes()


def use_home_with_mlflow(monkeypatch, home):
    if not (database := home / DATABASE).exists():
        database.parent.mkdir(parents=True, exist_ok=True)
        database.write_bytes(_empty_database())
    monkeypatch.setenv("TRANSDUCE_HOME", str(home))
    return home
