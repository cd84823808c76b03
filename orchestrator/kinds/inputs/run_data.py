"""The prepared data of a run. It is chosen once, and the run never trains on any other.

A run's state names its folder and says what that held. So a resume reads no corpus, whatever has become of the files,
the readers and the defaults. A sweep's trial takes the data of an earlier trial with the same `data` section.
"""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.kinds.inputs.input_files import Inputs, input_paths, refuse_changed
from orchestrator.kinds.inputs.pinned_models import teachers_of
from orchestrator.kinds.inputs.recorded_splits import dev_split_for, record_split, recorded_split
from orchestrator.kinds.trial_ledger import sweep_of
from orchestrator.spec.job import Job
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.corpora.chunks import Mapper
from workers.corpora.dev_split import DevSplit
from workers.dataset.corpus_files import Source, Watch, locate
from workers.dataset.preparation import SPLITTING_PHASE, corpus_fingerprint, fingerprint, prepare
from workers.dataset.prepared import MANIFEST_FILE, PreparedData, hashes_at
from workers.dataset.teachers import Teachers

CORPUS_REPORT_FILE = "corpus_report.json"
# These give the text that they gave in the first release.
UNCHANGED_FORMATS = {"aligned text", "bracketed trees", "tsv", "tab", "txt", "json", "jsonl", "ndjson", "parquet"}


@dataclass(frozen=True)
class Binding:
    """A run that has data, with its job."""

    run: Record
    job: Job

    @property
    def place(self) -> Location:
        return self.job.storage_location / "prepared" / self.run.state.data_hash

    @property
    def is_stored(self) -> bool:
        return (self.place / MANIFEST_FILE).exists()

    @property
    def content_hash(self) -> str:
        """Empty for data from the first release."""
        return self.run.state.data_content


def bound_to(data: PreparedData) -> RunState:
    return RunState(
        data_hash=data.fingerprint,
        data_content=data.manifest.get("content_hash", ""),
        dev_hash=data.dev_hash,
        dev_split_off=bool(data.manifest["dev_split_off"]),
        tokenizer_sha256=data.tokenizer.sha256,
    )


def sweep_bindings(records: Records, sweep_id: str) -> list[Binding]:
    """One for each variant that has data. Another kind of job has none."""
    trials = {run.state.variant: run for run in records.children(sweep_id) if run.state.data_hash}
    if not trials:
        return []
    sweep = sweep_of(records, records.get(sweep_id))
    return [Binding(run, sweep.trial_job(name)) for name, run in trials.items()]


def binding_for(job: Job, bindings: Iterable[Binding]) -> Binding | None:
    return next((binding for binding in bindings if binding.job.data == job.data), None)


def prepared_data(records: Records, run_id: str, job: Job, mapper: Mapper = map) -> PreparedData:
    """A copy on this node of what `storage` then holds."""
    run = records.get(run_id)
    others = sweep_bindings(records, run.job_id)
    if binding := Binding(run, job) if run.state.data_hash else binding_for(job, others):
        restore_data(records, binding, mapper)
        return PreparedData.at(binding.place)

    def show(phase: str) -> None:
        records.update(run_id, RunState(phase=phase))

    inputs = Inputs(records, run_id)
    local = inputs.localised(job)
    sources = locate(local.data)
    watch, hashes = Watch(sources), inputs.hashes_now(input_paths([job]))
    split, corpus = None, None
    if others or run.state.sweep:
        refuse_changed([job], inputs.recorded, hashes)
        refuse_other_readers(records, job, others)
        split = recorded_split(records, run)
    elif not sources.dev:
        show(SPLITTING_PHASE)
        corpus = corpus_fingerprint(local.data)
        split = dev_split_for(records, local, corpus)
    data = _stored(local, split, teachers_of(records, run_id, job), mapper, show)
    watch.refuse_changes()
    inputs.record_as_read(hashes)
    if split and corpus:
        record_split(records, run_id, split, corpus)
    return data


def _stored(
    job: Job, split: DevSplit | None, teachers: Teachers | None, mapper: Mapper, show: Callable[[str], None]
) -> PreparedData:
    stored = job.storage_location / "prepared"
    place = stored / fingerprint(job.data, split=split, teachers=teachers)
    if (place / MANIFEST_FILE).exists():
        return PreparedData.at(place)
    cache = Path(stored.path) if stored.is_local else transduce_home() / "prepared"
    data = prepare(job.data, cache, split=split, teachers=teachers, mapper=mapper, progress=show)
    _publish(data, stored / data.fingerprint)
    return data


def _publish(data: PreparedData, place: Location) -> None:
    # Trials side by side may have waited for the same data, and must not upload over each other.
    with FileLock(transduce_home() / "prepared" / f".{place.name}.upload.lock"):
        if not (place / MANIFEST_FILE).exists():
            place.upload(data.folder, MANIFEST_FILE)


def restore_data(records: Records, binding: Binding, mapper: Mapper = map) -> None:
    """Afterwards the run's folder is there, with what it held before. Raises BadInput if that cannot be."""
    run, place = binding.run, binding.place
    if binding.is_stored:
        if not _is_intact(binding):
            raise _lost(binding, "has since been prepared again, with another result")
        return
    (cache := transduce_home() / "prepared").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{place.name}.", suffix=".again", dir=cache) as scratch:
        try:
            config = Inputs(records, run.run_id).localised(binding.job).data
            if not binding.content_hash and (source := _read_differently(locate(config))):
                raise BadInput(f"This release may read {source} differently than the one that prepared it.")
            split = recorded_split(records, run) if not config.readings("dev") else None
            teachers = teachers_of(records, run.run_id, binding.job)
            data = prepare(config, Path(scratch), split=split, teachers=teachers, mapper=mapper)
        except (BadInput, FileNotFoundError) as error:
            raise _lost(binding, f"is gone, and cannot be made again. {str(error).rstrip('.')}") from error
        if not _is_same(records, binding, data):
            raise _lost(binding, "is gone, and the job's files no longer give the same")
        _publish(data, place)


def refuse_other_readers(records: Records, job: Job, bindings: Sequence[Binding]) -> None:
    """For a trial whose data is yet to be prepared. It must read the text that the sweep's other trials read."""
    old = next((binding for binding in bindings if not binding.content_hash), None)
    if old and (source := _read_differently(locate(Inputs(records, old.run.run_id).localised(job).data))):
        raise BadInput(
            f"The data of {job.name} is yet to be prepared, and this release may read {source} differently than "
            "the one that ran the other trials. Finish the sweep with that release, or start a new one."
        )


def _lost(binding: Binding, fate: str) -> BadInput:
    return BadInput(
        f"The prepared data of job {binding.run.run_id} {fate}. Put {binding.place} back as it was, or start a new "
        "job; train.init_from starts one from a finished model."
    )


def _read_differently(sources: Iterable[Source]) -> Source | None:
    return next((source for source in sources if not source.formats & UNCHANGED_FORMATS), None)


def _is_intact(binding: Binding) -> bool:
    if binding.place.is_local:
        PreparedData.at(binding.place)  # which names any damage
    content_hash, tokenizer_sha256 = hashes_at(binding.place)
    return binding.content_hash in ("", content_hash) and binding.run.state.tokenizer_sha256 == tokenizer_sha256


def _is_same(records: Records, binding: Binding, data: PreparedData) -> bool:
    before, now = binding.run.state, bound_to(data)
    if before.data_content:
        return before.data_content == now.data_content

    def counts(reports: list[dict[str, Any]]) -> list[Any]:
        return [(report["read"], report["kept"], report["lengths"]) for report in reports]

    same_counts = counts(records.load_json(binding.run.run_id, CORPUS_REPORT_FILE)) == counts(data.manifest["reports"])
    return same_counts and (before.dev_hash, before.tokenizer_sha256) == (now.dev_hash, now.tokenizer_sha256)
