"""One training run inside a Ray job: prepare the data, train on Ray Train workers, and record the model."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer

from orchestrator.job import Job
from orchestrator.models import locate_model
from orchestrator.resources import Node, WorkerShape, worker_shape
from orchestrator.tracking.packaging import log_model
from orchestrator.tracking.records import Records
from orchestrator.train_worker import Assignment, train_worker
from workers.data.config import TOKENIZER_KINDS
from workers.data.preparation import prepare
from workers.data.prepared import PreparedData
from workers.errors import BadInput, Diverged, Halted, WorkFailed
from workers.training.plan import Delivery, TrainingPlan

LIBRARIES = ("torch", "deepspeed", "ray", "sentencepiece", "sacrebleu")


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        # That one starts a process, with seconds of imports, to deal out Ray datasets. We have none.
        callbacks = super()._create_default_callbacks()
        return [callback for callback in callbacks if type(callback).__name__ != "DatasetsCallback"]


@contextmanager
def closing_run(records: Records, run_id: str) -> Iterator[None]:
    """However the block ends, the run says so."""
    try:
        yield
    except Halted:
        tags = records.get(run_id).tags
        records.close(run_id, "stopped", tags["halt"], tags["halt_cause"])
        raise
    except (BadInput, WorkFailed) as error:
        cause = "bad_input" if isinstance(error, BadInput) else "diverged" if isinstance(error, Diverged) else ""
        records.close(run_id, "failed", str(error), cause)
        raise
    except Exception as error:
        records.close(run_id, "failed", f"{type(error).__name__}: {error}")
        raise
    records.close(run_id, "succeeded")


def alive_nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def prepared_data(job: Job) -> PreparedData:
    return prepare(job.data, job.storage_folder / "prepared")


def run_training(
    records: Records,
    run_id: str,
    job: Job,
    score_test: bool = False,
    side_by_side: int = 1,
    callbacks: Sequence[Any] = (),
) -> None:
    """`side_by_side` is how many such runs are to share the cluster."""
    records.tag(run_id, phase="preparing data")
    data = prepared_data(job)
    plan = _plan(records, run_id, job, data, score_test)
    _record_inputs(records, run_id, job, data, plan)

    records.tag(run_id, phase="waiting for workers")
    delivery = _fit(job, plan, run_id, worker_shape(job.train, alive_nodes(), side_by_side), callbacks)

    log_model(records, run_id, plan.model_folder, delivery.dev_sentences)
    on_curves = ("dev_bleu", "dev_chrf", "dev_perplexity", "tokens_per_second")
    records.log(run_id, delivery.step, {key: v for key, v in delivery.metrics.items() if key not in on_curves})
    records.tag(run_id, result=json.dumps(delivery.metrics))


def _plan(records: Records, run_id: str, job: Job, data: PreparedData, score_test: bool) -> TrainingPlan:
    code = {
        key: value for key, value in records.get(run_id).tags.items() if key in ("version", "code_hash", "git_commit")
    }
    return TrainingPlan(
        model=job.network_config(data.tokenizer.size),
        train=job.train,
        decode=job.decode,
        languages=(job.data.source, job.data.target),
        data_folder=data.folder,
        run_folder=job.run_folder(run_id),
        corpus_weights=job.data.weights,
        parent_folder=locate_model(job.train.init_from).folder if job.train.init_from else None,
        score_test=score_test,
        origin={"run_id": run_id, "parent": job.train.init_from, "data_hash": data.fingerprint, **code},
    )


def _record_inputs(records: Records, run_id: str, job: Job, data: PreparedData, plan: TrainingPlan) -> None:
    corpora = zip(job.data.training_corpora, data.manifest["reports"], strict=True)
    reports = [{"files": corpus.files, **report} for corpus, report in corpora]
    records.save_json(run_id, "corpus_report.json", reports)
    records.tag(
        run_id,
        data_hash=data.fingerprint,
        languages=job.languages,
        dev_hash=data.dev_hash,
        tokenizer_sha256=data.tokenizer.sha256,
        vocab_size=data.tokenizer.size,
        parameters=plan.model.parameter_count,
        libraries=", ".join(f"{name} {version(name)}" for name in LIBRARIES),
        **({"parent_model": job.train.init_from} if job.train.init_from else {}),
    )
    for notice in _data_notices(job, data, reports):
        records.add_notice(run_id, notice)


def _data_notices(job: Job, data: PreparedData, reports: list[dict[str, Any]]) -> Iterator[str]:
    for number, report in enumerate(reports, 1):
        corpus = f"Corpus {number}" if len(reports) > 1 else "Corpus"
        left_out = [
            f"{count:,} {rule}" for rule, count in (report["dropped"] | report.get("skipped", {})).items() if count
        ]
        yield f"{corpus}: {report['kept']:,} pairs" + (f" (left out: {', '.join(left_out)})." if left_out else ".")
        yield from (f"{corpus}: {warning}" for warning in report["warnings"])
    if data.manifest["dev_split_off"]:
        yield f"No data.dev was given, so {data.manifest['dev_pairs']:,} pairs were split off for it."
    if job.data.tokenizer in TOKENIZER_KINDS and data.tokenizer.size < job.data.vocab_size:
        yield f"The text fills {data.tokenizer.size:,} of the {job.data.vocab_size:,} entries in data.vocab_size."
    if (epoch_tokens := int(data.target.lengths.sum())) < job.train.batch_tokens:
        yield f"The corpus has {epoch_tokens:,} target tokens, under train.batch_tokens, so each step takes it all."
    parent = job.train.init_from and locate_model(job.train.init_from).description
    if parent and (parent.source, parent.target) != (job.data.source, job.data.target):
        yield f"This job is {job.languages}, but train.init_from translates {parent.source} to {parent.target}."
    if not data.tokenizer.has_bytes:
        yield "data.tokenizer was learned without byte_fallback, so characters that it lacks are lost."


def _fit(job: Job, plan: TrainingPlan, run_id: str, shape: WorkerShape, callbacks: Sequence[Any]) -> Delivery:
    trainer = _Trainer(
        train_worker,
        train_loop_config={"assignment": Assignment(plan, run_id, shape.cpus)},
        scaling_config=ScalingConfig(
            num_workers=job.train.workers,
            use_gpu=bool(shape.gpus),
            resources_per_worker={"CPU": shape.cpus} | ({"GPU": shape.gpus} if shape.gpus else {}),
        ),
        run_config=RunConfig(
            name="ray-train",
            storage_path=str(plan.run_folder),
            # Waiting for workers has no limit: the job fits the cluster, and so is only queueing behind others.
            failure_config=FailureConfig(max_failures=job.train.max_restarts),
            callbacks=list(callbacks),
        ),
    )
    try:
        outcome = trainer.fit().return_value
    except TrainingFailedError as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
        raise WorkFailed(
            f"A worker failed, also after {job.train.max_restarts} restart(s): {str(cause).strip()[-800:]}"
        ) from error
    if isinstance(outcome, Delivery):
        return outcome
    raise outcome if isinstance(outcome, Exception) else WorkFailed("Ray Train ended the run before it had finished.")
