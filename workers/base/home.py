"""Where Transduce keeps its state, out of other accounts' sight."""

import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o700
CONVERTED_FOLDER = "converted"
FOLDERS = (
    *("cache", "clusters", CONVERTED_FOLDER, "corpora", "digests", "downloads", "inputs"),
    *("mlflow", "models", "pinned", "prepared", "pretrained", "runs", "stack", "translations"),
)


def transduce_home(create: bool = True) -> Path:
    """It is made private here, so that no writer can forget to. Code that only looks passes `create=False`."""
    home = Path(os.environ.get("TRANSDUCE_HOME") or "~/.transduce").expanduser().resolve()
    with suppress(OSError):  # whoever writes there says what is wrong
        if create:
            home.mkdir(PRIVATE, parents=True, exist_ok=True)
        if _is_for_everyone(home):
            for name in FOLDERS:
                if create:
                    (home / name).mkdir(PRIVATE, exist_ok=True)
                make_private(home / name)
        else:
            make_private(home)
    return home


def make_private(folder: Path) -> None:
    """Closing a folder closes all that is in it. Another account's folder, or a link, is left as it is."""
    with suppress(FileNotFoundError):
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and found.st_mode & 0o077:
            folder.chmod(stat.S_IMODE(found.st_mode) & ~0o077)


def _is_for_everyone(folder: Path) -> bool:
    """Such as /tmp, or a volume that an administrator owns. Only our own folders in it can be closed."""
    found = folder.stat()
    return found.st_uid != os.geteuid() or bool(found.st_mode & stat.S_ISVTX) or folder == folder.parent
