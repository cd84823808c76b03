"""Finds a public model, and converts it once. One that has been converted needs neither PyTorch nor the network."""

import hashlib
import re
from pathlib import Path

from workers.base.errors import BadInput
from workers.base.files import build_once, explaining_disk_errors, sha256_of
from workers.base.home import transduce_home
from workers.models.folder import DESCRIPTION_FILE
from workers.pretrained.repository import CONFIG_FILE, Repository

HUB_PREFIX = "hf:"
# Part of a converted folder's name: raise it when the same files would be converted differently.
CONVERSION = 1
_REFERENCE = re.compile(r"hf:(?P<name>[\w.-]+(?:/[\w.-]+)?)(?:@(?P<revision>[\w./-]+))?", re.ASCII)


def is_public(reference: str) -> bool:
    """Our own folders have a model.json, and CTranslate2's a model.bin beside their config.json."""
    has = {name: Path(reference, name).is_file() for name in (CONFIG_FILE, DESCRIPTION_FILE, "model.bin")}
    return reference.startswith(HUB_PREFIX) or (has.pop(CONFIG_FILE) and not any(has.values()))


def imported(reference: str) -> Path:
    """The model folder for `hf:ORG/NAME`, `hf:ORG/NAME@REVISION`, or a folder in Hugging Face's layout."""
    if not reference.startswith(HUB_PREFIX):
        repository = Repository(Path(reference).resolve())
        hashes = [f"{path.name} {sha256_of(path)}" for path in repository.files_read()]
        return _converted(repository, _folder_for(repository.name, *hashes))
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise BadInput(f"{reference[:200]!r} is not of the form hf:ORG/NAME or hf:ORG/NAME@REVISION.")
    # The Hub's cache is shared, and other programs move its branches.
    first_used = _folder_for(parts["name"]).with_suffix(".commit")
    revision = parts["revision"] or (first_used.read_text() if first_used.exists() else None)
    if (folder := _folder_for(f"{HUB_PREFIX}{parts['name']}@{revision}")).exists():
        return folder
    from workers.pretrained import hub

    commit = hub.commit_of(parts["name"], revision)
    pinned = f"{HUB_PREFIX}{parts['name']}@{commit}"
    if not (folder := _folder_for(pinned)).exists():
        _converted(Repository(hub.download(parts["name"], commit), pinned), folder)
    if revision is None:
        first_used.write_text(commit)
    return folder


def _folder_for(*identity: str) -> Path:
    name = hashlib.sha256("\n".join([str(CONVERSION), *identity]).encode()).hexdigest()[:20]
    return transduce_home() / "pretrained" / name


def _converted(repository: Repository, folder: Path) -> Path:
    def build(draft: Path) -> None:
        from workers.pretrained.importing import import_model

        import_model(repository, draft)

    with explaining_disk_errors(folder):
        return build_once(folder, build)
