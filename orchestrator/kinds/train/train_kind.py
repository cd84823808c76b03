"""A training job: how one is asked for, run, resumed and explained."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from model.schedule import paper_peak_rate
from orchestrator.base.model_names import check_model_name
from orchestrator.base.validation import Origins, flattened, overridden, validated
from orchestrator.kinds.diagnosis import SUBMIT_AGAIN, Diagnosis, Remains, diagnosed
from orchestrator.kinds.inputs.run_data import Binding
from orchestrator.kinds.kind import Continuation, JobKind, Request
from orchestrator.spec.job import Job, with_first_defaults
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.key_rules import Rule, keys_with
from workers.base.locations import Location
from workers.training.checkpoints import CheckpointStore


def train_request(job: Job, register: str | None = None, force: bool = False) -> Request:
    if register is not None:
        check_model_name(register)
    elif force:
        raise BadInput("--force makes the model a name's champion, so it needs --register NAME.")
    state = RunState(register_as=register or "", force=force)
    return Request("train", job, [job], state, champion_of=None if force else register)


class TrainKind(JobKind):
    def run(self, records: Records, run_id: str) -> None:
        # Imported late, so that a client does not wait for Ray Train.
        from orchestrator.kinds.train.train_driver import run_training
        from orchestrator.promotion.champions import promote_delivered

        job = validated(Job, records.config(run_id))
        # The catalogue's test sets are left for `evaluate`, so that nobody tunes on them by accident.
        run_training(records, run_id, job, score_test=job.data.test is not None)
        if name := records.state(run_id).register_as:
            promote_delivered(records, run_id, name)

    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> Continuation:
        before = validated(Job, with_first_defaults(records.config(record.run_id)))
        job = validated(Job, overridden(before.as_json(), overrides), origins)
        old, new = flattened(before.as_json()), flattened(job.as_json())

        def changed(rule: Rule) -> list[str]:
            return [key for key in keys_with(Job, rule) if new[key] != old[key]]

        has_checkpoint = CheckpointStore(before.run_folder(record.run_id)).newest_step() > 0
        for key in changed(Rule.FIXED) if has_checkpoint else ():
            raise BadInput(
                f"{key} cannot change from {old[key]} to {new[key]} in a job that has begun training. Start a new "
                "job; train.init_from starts one from a finished model."
            )
        if record.status == "succeeded" and not changed(Rule.ENDING):
            step = int(record.metrics.get("step", 0))
            if record.state.stopped_early:
                raise BadInput(f"Job {record.run_id} stopped early at step {step}. To train on, raise train.patience.")
            if job.train.epochs and record.metrics.get("epoch", 0) >= job.train.epochs:
                raise BadInput(f"Job {record.run_id} finished at step {step}. To train on, raise train.epochs.")
            if not changed(Rule.LENGTH) or job.train.progress(step, record.result.get("training_seconds", 0)) >= 1:
                raise BadInput(
                    f"Job {record.run_id} finished at step {step}. To train on, raise train.steps or train.minutes."
                )
        binding = Binding(record, job)
        is_bound = has_checkpoint or (record.state.data_hash and job.data == before.data and binding.is_stored)
        has_new_recipe = not flattened(overrides).keys() <= set(keys_with(Job, Rule.LAYOUT, Rule.LENGTH, Rule.ENDING))
        return Continuation(job, [job], [binding] if is_bound else [], has_checkpoint, has_new_recipe)

    def remains(self, records: Records, record: Record) -> Remains:
        return training_remains(records, record)

    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        cause, rate = record.state.cause, remains.gentler_rate
        if cause == "bad_input" and not remains.checkpoint_step:
            return diagnosed(record, SUBMIT_AGAIN)
        lower = [f"train.learning_rate={rate:.1e}"] if cause == "diverged" and rate else []
        return diagnosed(record, where_training_resumes(remains), (record.run_id, *lower))

    def spare_checkpoints(self, records: Records, record: Record, folder: Path) -> tuple[list[Path], str]:
        """A resume starts from the newest, and may deliver the best or average the last."""
        store = CheckpointStore(Location(str(folder)))
        if record.status != "succeeded" or not (listed := list(store.newest_first(verified=()))):
            return [], ""
        newest, average_last = listed[0], records.config(record.run_id).get("train", {}).get("average_last", 1)
        averaged = (each for each in listed if each.state.scheduled or each is newest)
        needed = {newest.state.position.best_step, *(each.step for each in islice(averaged, average_last))}
        spare = [Path(each.folder.path) for each in listed if each.step not in needed]
        # Only now are files read to the end. If one that is needed is damaged, a spare takes its place.
        wanted = [each for each in listed if each.step in needed]
        are_whole = spare and list(store.newest_first(only=wanted.__contains__)) == wanted
        return spare if are_whole else [], "a spare, and the newest checkpoint is whole"


def training_remains(records: Records, record: Record) -> Remains:
    job = validated(Job, records.config(record.run_id))
    folder = job.run_folder(record.run_id)
    # Every job that trains makes its folder, so this one's is on another machine.
    is_elsewhere = "step" in record.metrics and not folder.exists()
    papers = paper_peak_rate(job.model.d_model, max(1, job.train.warmup))
    gentler = min(job.train.peak_rate(job.model) / 2, papers)
    return Remains(None if is_elsewhere else CheckpointStore(folder).newest_step(), gentler)


def where_training_resumes(remains: Remains) -> str:
    if remains.checkpoint_step is None:
        return "Its checkpoints cannot be read from here. Resuming goes on from the newest, if there is one."
    if remains.checkpoint_step:
        return f"Resuming goes on from the checkpoint at step {remains.checkpoint_step:,}."
    return "It has no checkpoint to go on from, so resuming trains from the start."
