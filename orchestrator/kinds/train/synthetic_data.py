"""Has the teachers write a job's synthetic data, before any of it is prepared."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.cluster.resources import Node
from orchestrator.kinds.engine_pool import EnginePool
from orchestrator.kinds.inputs.input_files import Inputs
from orchestrator.kinds.inputs.pinned_models import teachers_of
from orchestrator.kinds.inputs.run_data import binding_for, sweep_bindings
from orchestrator.spec.job import Job
from orchestrator.tracking.clock import duration
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.bulk.shards import Backlog, Pool, now_and_then
from workers.dataset.corpus_files import Source, locate


def write_synthetic_data(
    records: Records, run_id: str, jobs: Iterable[Job], nodes: Sequence[Node], pool: Pool | None = None
) -> None:
    """A sweep gives all its variants, so that no trial competes with a teacher for the cluster."""
    taught = {job.data: job for job in jobs if job.data.has_teachers}
    if not taught or (run := records.get(run_id)).state.data_hash:
        return
    bindings = sweep_bindings(records, run.job_id)
    seen = set()
    for job in taught.values():
        if binding_for(job, bindings) or not (teachers := teachers_of(records, run_id, job)):
            continue
        sources = locate(Inputs(records, run_id).localised(job).data)
        if not sources.dev:
            sources.references()  # which may refuse the job, and better now than after hours
        engines = EnginePool.on(nodes, "cpu" if job.train.gpus_per_worker == 0 else "auto")
        for source in sources.train:
            if not source.taught or (work := (source.files, source.options, teachers.results(source))) in seen:
                continue
            seen.add(work)
            _keep_from_cleaning(records, run.job_id, teachers.results(source).name)
            records.update(run_id, RunState(phase=f"reading {_name_of(source)}"))
            backlog = teachers.backlog(source, job.run_folder(run_id))
            done = backlog.work_off(teachers.answer(source, engines.device), pool or engines)
            _follow(records, run_id, source, backlog, done)


def _follow(records: Records, run_id: str, source: Source, backlog: Backlog, done: Iterable[str]) -> None:
    assert source.taught
    phase = f"{'back-translating' if source.taught.back_translate else 'distilling'} {_name_of(source)}"
    before, started = backlog.progress, time.monotonic()
    records.update(run_id, RunState(phase=f"{phase}, {before.share:.0%}"))
    for _ in now_and_then(done):
        progress = backlog.progress
        left = f", about {duration(progress.seconds_left)} left" if progress.seconds_left else ""
        records.update(run_id, RunState(phase=f"{phase}, {progress.share:.0%}{left}"))
    new = before.total_lines - before.lines
    parts = [f"{new:,} lines in {duration(time.monotonic() - started)}"] if new else []
    parts += [f"{before.lines:,} lines reused from earlier"] if before.lines else []
    records.add_notice(run_id, f"{phase[0].upper()}{phase[1:]}: {', and '.join(parts)}.")


def _name_of(source: Source) -> str:
    assert source.taught
    return Path(source.taught.names[-1 if source.taught.back_translate else 0]).name


def _keep_from_cleaning(records: Records, job_id: str, folder: str) -> None:
    if folder not in (known := records.state(job_id).translations):
        records.update(job_id, RunState(translations=[*known, folder]))
