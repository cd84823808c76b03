"""Continues a job that ended, from its last checkpoint and in the same MLflow run."""

from collections.abc import Mapping
from typing import Any

from orchestrator.cluster import EMBEDDED, started_cluster
from orchestrator.job import Job
from orchestrator.preflight import check_inputs
from orchestrator.status import checked
from orchestrator.submission import Connect, Submitted, launch, open_site
from orchestrator.tracking.records import Record, Records
from orchestrator.validation import Origins, flattened, overridden, validated
from workers.errors import BadInput

# These decide the weights' meaning, or which batch a step number stands for.
FIXED_KEYS = ("task", "storage", "model.", "data.", "train.seed", "train.batch_tokens", "train.init_from")


def resume(
    job_id: str, overrides: Mapping[str, Any], origins: Origins, address: str | None, connect: Connect = started_cluster
) -> Submitted:
    records = Records()
    record = checked(records, records.get(job_id))
    if record.status == "running":
        raise BadInput(
            f"Job {record.run_id} is still running. Follow it: transduce jobs status {record.run_id} --follow"
        )
    job = _changed_job(records, record, overrides, origins)
    check_inputs(job)
    last_cluster = record.tags.get("cluster", EMBEDDED)
    _, cluster = open_site([job], address or (None if last_cluster == EMBEDDED else last_cluster), connect)
    return launch(records, cluster, record.run_id, job.as_json())


def _changed_job(records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins) -> Job:
    before = validated(Job, records.config(record.run_id))
    job = validated(Job, overridden(before.as_json(), overrides), origins)
    old, new = flattened(before.as_json()), flattened(job.as_json())
    step = int(record.metrics.get("step", 0))
    for key, value in new.items():
        if step and key.startswith(FIXED_KEYS) and value != old.get(key):
            raise BadInput(
                f"{key} cannot change from {old.get(key)} to {value} in a job that has begun training. Start a new "
                "job; train.init_from starts one from a finished model."
            )
    finished = job.train.progress(step, record.result.get("training_seconds", 0)) >= 1
    same_limits = (job.train.steps, job.train.minutes) == (before.train.steps, before.train.minutes)
    if record.status == "succeeded" and (finished or same_limits):
        raise BadInput(f"Job {record.run_id} finished at step {step}. To train on, raise train.steps or train.minutes.")
    return job
