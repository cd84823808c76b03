"""One training run inside a Ray job: prepare the data, train on Ray Train workers, and record the model."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.cluster.parallel import ray_mapper
from orchestrator.cluster.resources import NODES_FILE, Node, worker_shape
from orchestrator.kinds.inputs.input_files import Inputs
from orchestrator.kinds.inputs.run_data import CORPUS_REPORT_FILE, bound_to, prepared_data
from orchestrator.kinds.train.synthetic_data import write_synthetic_data
from orchestrator.kinds.train.worker_group import fit
from orchestrator.spec.job import Job
from orchestrator.tracking.events import Reporter
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import LocatedModel, local_model, locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.base.pair import listed
from workers.dataset.data_config import TOKENIZER_KINDS
from workers.dataset.prepared import PreparedData
from workers.metrics.measures import METRIC_NAMES
from workers.models.folder import DESCRIPTION_FILE, ModelDescription
from workers.tokenizers.imported import ImportedTokenizer
from workers.training.checkpoints import CheckpointStore
from workers.training.cues import directions_to_train, translates
from workers.training.plan import Delivery, TrainingPlan
from workers.training.run_storage import claim

LIBRARIES = ("torch", "deepspeed", "ray", "sentencepiece", "sacrebleu")


def nodes_at_submission(records: Records, run_id: str) -> list[Node]:
    """Not those alive now: with its GPUs away for a moment, a job would train on CPUs, or fail and not wait."""
    return list(records.load_json(records.get(run_id).job_id, NODES_FILE))


def run_training(
    records: Records,
    run_id: str,
    job: Job,
    score_test: bool = False,
    side_by_side: int = 1,
    callbacks: Sequence[Any] = (),
) -> None:
    """`side_by_side` is how many such runs are to share the cluster."""
    write_synthetic_data(records, run_id, [job], nodes_at_submission(records, run_id))
    records.update(run_id, RunState(phase="preparing data"))
    if records.get(run_id).metrics.get("step") and not CheckpointStore(job.run_folder(run_id)).newest_step():
        records.add_notice(run_id, f"{job.run_folder(run_id)} has no checkpoint, so training starts over.")
    data = prepared_data(records, run_id, job, ray_mapper())
    reference = Inputs(records, run_id).parent(job)
    parent = locate_model(reference) if reference else None
    plan = _plan(records, run_id, job, data, parent, score_test)
    _record_inputs(records, run_id, job, data, plan, parent)

    records.update(run_id, RunState(phase="waiting for workers"))
    shape = worker_shape(job.train, nodes_at_submission(records, run_id), side_by_side)
    outcome = fit(plan, run_id, shape, callbacks)
    if outcome.unreported:
        Reporter(records, run_id).send(outcome.unreported)
    if not isinstance(outcome.result, Delivery):
        raise outcome.result
    _record_delivery(records, run_id, plan, outcome.result)


def _record_delivery(records: Records, run_id: str, plan: TrainingPlan, delivery: Delivery) -> None:
    position = delivery.position
    log_model(records, run_id, local_model(plan.model_folder), delivery.dev_sentences)
    on_curves = (*(f"dev_{name}" for name in METRIC_NAMES), "tokens_per_second")
    records.log(run_id, position.step, {key: v for key, v in delivery.metrics.items() if key not in on_curves})
    state = RunState(
        latest=records.state(run_id).latest | {"step": position.step, "progress": 1.0},
        model_folder=str(plan.model_folder),
        best_step=position.best_step or None,
        stopped_early=position.is_out_of(plan.train.patience),
        result=delivery.metrics,
    )
    records.update(run_id, state)


def _shared_parent(parent: LocatedModel, storage: Location) -> Location:
    """Where every worker can read it."""
    if storage.is_local and parent.folder.is_relative_to(storage.path):
        return Location(str(parent.folder))
    copy = storage / "inputs" / parent.description.weights_sha256[:20]
    with FileLock(transduce_home() / ".parent-upload.lock"):
        if not (copy / DESCRIPTION_FILE).exists():
            copy.upload(parent.folder, DESCRIPTION_FILE)
    return copy


def _plan(
    records: Records, run_id: str, job: Job, data: PreparedData, parent: LocatedModel | None, score_test: bool
) -> TrainingPlan:
    code = records.state(run_id).model_dump(include={"version", "code_hash", "git_commit"}, exclude_defaults=True)
    output_size = job.data.task.encoding(data.tokenizer).output_size
    theirs = parent.description.directions if parent else None
    corpora = [
        {
            "files": [Path(name).name for name in reading.corpus.names],
            "pairs": report["kept"],
            **reading.direction._asdict(),
            **({"synthetic": report["synthetic"]} if "synthetic" in report else {}),
        }
        for reading, report in zip(job.data.readings("train"), data.manifest["reports"], strict=True)
    ]
    return TrainingPlan(
        model=job.network_config(data.tokenizer.size, output_size),
        train=job.train,
        decode=job.decode,
        directions=directions_to_train(job.data.wanted, data.tokenizer, theirs),
        data_folder=job.storage_location / "prepared" / data.fingerprint,
        run_folder=job.run_folder(run_id),
        corpus_weights=job.data.weights,
        corpus_directions=[reading.direction for reading in job.data.readings("train")],
        parent_directions=[each for each in job.data.wanted if theirs and theirs.fitting(*each)],
        ancestor=parent.description.ancestor if parent else None,
        parent_folder=_shared_parent(parent, job.storage_location) if parent else None,
        score_test=score_test,
        owner=claim(job.run_folder(run_id)),
        origin={
            "run_id": run_id,
            "parent": job.train.init_from,
            "data_hash": data.fingerprint,
            "corpora": corpora,
            **code,
        },
    )


def _record_inputs(
    records: Records, run_id: str, job: Job, data: PreparedData, plan: TrainingPlan, parent: LocatedModel | None
) -> None:
    readings = zip(job.data.readings("train"), data.manifest["reports"], strict=True)
    reports = [{"files": reading.corpus.files, **report} for reading, report in readings]
    records.save_json(run_id, CORPUS_REPORT_FILE, reports)
    state = RunState(
        languages=job.languages,
        vocab_size=data.tokenizer.size,
        parameters=plan.model.parameter_count,
        libraries=", ".join(f"{name} {version(name)}" for name in LIBRARIES),
        parent_model=job.train.init_from or "",
        teachers=", ".join(
            dict.fromkeys("+".join(each["synthetic"]["models"]) for each in reports if "synthetic" in each)
        ),
    )
    records.update(run_id, state | bound_to(data))
    for notice in _data_notices(job, data, reports, parent.description if parent else None):
        records.add_notice(run_id, notice)


def _data_notices(
    job: Job, data: PreparedData, reports: list[dict[str, Any]], parent: ModelDescription | None
) -> Iterator[str]:
    for number, report in enumerate(reports, 1):
        corpus = f"Corpus {number}" if len(reports) > 1 else "Corpus"
        corpus += f" ({report['source']} to {report['target']})" if len(job.data.wanted) > 1 else ""
        left_out = [
            f"{count:,} {rule}" for rule, count in (report["dropped"] | report.get("skipped", {})).items() if count
        ]
        pairs = f"{report['kept']:,} pairs"
        if synthetic := report.get("synthetic"):
            pairs += f" with {synthetic['side']}s by {'+'.join(synthetic['models'])}"
            yield from synthetic["licence_notices"]
        yield f"{corpus}: {pairs}" + (f" (left out: {', '.join(left_out)})." if left_out else ".")
        yield from (f"{corpus}: {warning}" for warning in report["warnings"])
    if added := sum(data.corpus_sizes) - sum(report["kept"] for report in reports):
        yield f"data.augment added {added:,} variants: in capitals, in title case, or without the full stop."
    if data.manifest["dev_split_off"]:
        yield f"No data.dev was given, so {data.manifest['dev_pairs']:,} pairs were split off for it."
    if job.data.tokenizer in TOKENIZER_KINDS and data.tokenizer.size < job.data.vocab_size:
        yield f"The text fills {data.tokenizer.size:,} of the {job.data.vocab_size:,} entries in data.vocab_size."
    if (epoch_tokens := int(data.target.lengths.sum())) < job.train.batch_tokens:
        yield f"The corpus has {epoch_tokens:,} target tokens, under train.batch_tokens, so each step takes it all."
    if parent and not all(translates(parent.directions, each) for each in job.data.wanted):
        yield f"This job is {job.languages}, but train.init_from translates {parent.directions}."
    if parent and (new := list(map(data.tokenizer.piece, range(parent.model.vocab_size, data.tokenizer.size)))):
        yield f"The parent's vocabulary lacks {len(new):,} characters of this text, which are added: {listed(new, 20)}."
    if parent and parent.ancestor and parent.ancestor.licence_notice:
        yield parent.ancestor.licence_notice
    if not (data.tokenizer.has_bytes or isinstance(data.tokenizer, ImportedTokenizer)):
        yield "data.tokenizer was learned without byte_fallback, so characters that it lacks are lost."
