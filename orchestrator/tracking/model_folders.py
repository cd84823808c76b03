"""Turns a MODEL argument into a verified folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.tracking.store import anything_recorded
from workers.base.directions import Direction
from workers.base.errors import BadInput
from workers.base.locations import S3_URI, Location
from workers.models.ensembles import member_references
from workers.models.folder import DESCRIPTION_FILE, ModelDescription, read_description
from workers.pretrained.cache import HUB_PREFIX, imported, is_public
from workers.tasks import Task, task_of

if TYPE_CHECKING:
    from orchestrator.tracking.records import Records


@dataclass(frozen=True)
class LocatedModel:
    name: str
    version: str | None  # in the registry
    pinned: str  # a MODEL argument that means this model whatever aliases do later
    folder: Path
    description: ModelDescription
    delivery: str | None = None  # RUN_ID/ARTIFACT, if it came from MLflow

    @property
    def task(self) -> Task:
        return task_of(self.description.directions.targets[0])

    def direction(self, source: str | None, target: str | None) -> Direction:
        """In the user's spelling where there is one, which may choose among a file's regional languages."""
        own = self.description.directions.pick(source, target, self.name)
        return Direction(source or own.source, target or own.target)


def local_model(location: Location) -> Path:
    """A resumed run delivers to the same place, so the description is what tells a copy from a stale one."""
    if not (location / DESCRIPTION_FILE).exists():
        raise BadInput(f"{location} is not a model folder: it has no {DESCRIPTION_FILE}.")
    return location.cached(hashlib.sha256((location / DESCRIPTION_FILE).read_bytes()).hexdigest())


def locate_model(reference: str) -> LocatedModel:
    """A model folder is tried first, then a run id, then the registry."""
    if len(member_references(reference)) > 1:
        raise BadInput(
            f"{reference} is no folder, and an ensemble cannot be used here. "
            "To get one model from it, name it as `distill` in a job's data.train."
        )
    if S3_URI.fullmatch(reference):
        folder = local_model(Location(reference))
        return LocatedModel(folder.name, None, reference, folder, read_description(folder))
    path = Path(reference).expanduser() if reference.startswith("~/") else Path(reference)
    if is_public(str(path)):
        return _public_model(reference if reference.startswith(HUB_PREFIX) else str(path))
    if (path / DESCRIPTION_FILE).is_file() or reference.startswith(("/", ".", "~")):
        folder = path.resolve()
        return LocatedModel(folder.name, None, str(folder), folder, read_description(folder))

    if not anything_recorded():
        raise BadInput(f"{reference} is not a model folder, and no model has been trained or registered yet.")
    # Imported late, so that a folder needs no MLflow.
    from orchestrator.tracking.records import Records

    try:
        return recorded_model(Records(), reference)
    except BadInput as error:
        if path.exists():
            raise BadInput(f"{path} is not a model folder: it has no {DESCRIPTION_FILE}.") from error
        raise


def _public_model(reference: str) -> LocatedModel:
    about = read_description(folder := imported(reference))
    assert about.ancestor is not None
    name = reference.partition("@")[0] if reference.startswith(HUB_PREFIX) else Path(about.ancestor.name).name
    return LocatedModel(name, None, about.ancestor.name, folder, about)


def recorded_model(records: "Records", reference: str) -> LocatedModel:
    """For a run id or a registry reference, whatever folders there are."""
    from orchestrator.tracking.registry import Registry

    version, delivery, folder = Registry(records).fetch(reference)
    if version is None:
        return LocatedModel(delivery.partition("/")[0], None, delivery, folder, read_description(folder), delivery)
    pinned = f"{version.name}/{version.version}"
    return LocatedModel(version.name, str(version.version), pinned, folder, read_description(folder), delivery)
