"""Points the embedded MLflow at its own files after TRANSDUCE_HOME was moved, copied or restored.

MLflow stores absolute locations, and has no call that changes them, so this is SQL.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from workers.base.errors import WorkFailed

LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
WAIT_SECONDS = 60


def relocate(database: Path, artifacts: Path) -> None:
    """In one transaction, so it is done wholly or not at all."""
    try:
        with closing(sqlite3.connect(database, WAIT_SECONDS)) as connection, connection:
            if not _former_root(connection, artifacts):
                return
            connection.execute("BEGIN IMMEDIATE")
            if former := _former_root(connection, artifacts):  # unless another process has just done it
                _rewrite(connection, former, artifacts)
    except sqlite3.Error as error:
        raise WorkFailed(f"{database} cannot be used: {error}.") from error


def _former_root(connection: sqlite3.Connection, artifacts: Path) -> str | None:
    """MLflow makes experiment 0 with the database, and lets nobody delete it."""
    [(location,)] = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
    root = str(location).rpartition("/")[0]
    with suppress(OSError):  # a link or a second mount is no move
        if _path_of(root).parent.samefile(artifacts.parent):
            return None
    return root


def _path_of(uri: str) -> Path:
    return Path(url2pathname(urlparse(uri).path))


def _rewrite(connection: sqlite3.Connection, former: str, artifacts: Path) -> None:
    roots = {"old": f"{former}/", "new": f"{artifacts.as_uri()}/"}
    for table, column in LOCATIONS:
        connection.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE substr({column}, 1, length(:old)) = :old",
            roots,
        )
    # The first release's runs do not say which home their paths are in, and after this nothing else would.
    connection.execute(
        "INSERT OR IGNORE INTO tags (key, value, run_uuid) "
        "SELECT 'transduce.home', ?, run_uuid FROM tags WHERE key = 'transduce.kind'",
        [str(_path_of(former).parents[1])],
    )
