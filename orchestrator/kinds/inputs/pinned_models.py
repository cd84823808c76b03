"""The models that a job translates with. Each is copied into its storage once, and is the same on every attempt."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import asdict

from filelock import FileLock

from orchestrator.spec.job import Job
from orchestrator.tracking.ensembles import LocatedEnsemble, locate_ensemble
from orchestrator.tracking.model_folders import LocatedModel
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.files import sha256_of
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.bulk.pinned import PinnedModel
from workers.dataset.teachers import Teachers
from workers.models.folder import DESCRIPTION_FILE

MODELS_FILE = "models.json"

# By the MODEL that the job gives.
Located = Mapping[str, LocatedEnsemble]


def locate_teachers(jobs: Iterable[Job], pinned: Container[str] = ()) -> Located:
    """Those that are yet to be pinned. Raises BadInput for one that cannot write its entry's pairs."""
    found: dict[str, LocatedEnsemble] = {}
    for data in {job.data for job in jobs}:
        for entry, _, direction in data.readings("train"):
            if not (reference := entry.teacher) or reference in pinned:
                continue
            try:
                found[reference] = found.get(reference) or locate_ensemble(reference)
                found[reference].members[0].task.require(data.task, reference)
                found[reference].direction(*entry.teachers_direction(direction))
            except BadInput as error:
                raise BadInput(f"data.train, {entry.method}: {error}") from error
    return found


def pinned_models(records: Records, job_id: str) -> dict[str, list[PinnedModel]]:
    stored = records.load_json(job_id, MODELS_FILE) if records.state(job_id).pinned else {}
    return {reference: [PinnedModel(**member) for member in members] for reference, members in stored.items()}


def pin_models(records: Records, job_id: str, storage: Location, located: Located) -> None:
    if not located:
        return
    with FileLock(transduce_home() / "cache" / ".pinning.lock"):
        pins = pinned_models(records, job_id)
        for reference in located.keys() - pins.keys():
            pins[reference] = [_copied(member, storage) for member in located[reference].members]
        records.save_json(job_id, MODELS_FILE, {name: list(map(asdict, members)) for name, members in pins.items()})
        records.update(job_id, RunState(pinned=sorted({each.digest for members in pins.values() for each in members})))


def teachers_of(records: Records, run_id: str, job: Job) -> Teachers | None:
    """A trial has its sweep's."""
    if not job.data.has_teachers:
        return None
    job_id = records.get(run_id).job_id
    # Those of a point that a search has drawn since the submission.
    pin_models(records, job_id, job.storage_location, locate_teachers([job], pinned_models(records, job_id)))
    return Teachers(job.storage_location, pinned_models(records, job_id))


def _copied(model: LocatedModel, storage: Location) -> PinnedModel:
    ancestor = model.description.ancestor
    digest = sha256_of(model.folder / DESCRIPTION_FILE)[:20]
    pinned = PinnedModel(model.pinned, digest, ancestor.licence_notice if ancestor else None)
    if not (pinned.place(storage) / DESCRIPTION_FILE).exists():
        pinned.place(storage).upload(model.folder, DESCRIPTION_FILE)
    return pinned
