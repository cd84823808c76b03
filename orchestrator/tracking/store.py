"""Which MLflow store is in use. The embedded one is opened directly, so it can be read with the stack down."""

import os
from pathlib import Path

from filelock import FileLock

from orchestrator.base.credentials import without_credentials
from orchestrator.tracking.moved_store import relocate
from workers.base.home import transduce_home

EXPERIMENT = "transduce"
SQLITE = "sqlite:///"


def users_tracking_uri() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    # Jobs run in another folder, where a relative path would be another database.
    return SQLITE + str(Path(uri.removeprefix(SQLITE)).absolute()) if uri and uri.startswith(SQLITE) else uri


def embedded_artifacts() -> Path:
    return transduce_home() / "mlflow" / "artifacts"


def _database_file() -> Path:
    return transduce_home(create=False) / "mlflow" / "mlflow.db"


def anything_recorded() -> bool:
    return bool(users_tracking_uri()) or _database_file().exists()


def embedded_database() -> str:
    """Creates it on first use, once: processes that open a new file together race on the schema."""
    database = _database_file()
    if not database.exists():
        transduce_home()
        database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(database.with_suffix(".lock")):
            if not database.exists():
                _create(database)
    relocate(database, embedded_artifacts())
    return f"sqlite:///{database}"


def _create(database: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = database.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    store = SqlAlchemyStore(f"sqlite:///{draft}", embedded_artifacts().as_uri())
    store.create_experiment(EXPERIMENT)
    store.engine.dispose()
    draft.rename(database)


def tracking_uri() -> str:
    return users_tracking_uri() or embedded_database()


def mlflow_url(embedded_url: str | None) -> str | None:
    """Where a person finds the runs."""
    uri = users_tracking_uri()
    return without_credentials(uri) if uri else embedded_url
