"""A sweep and its trials: how one is asked for, run, resumed and explained."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from orchestrator.base.validation import Origins, flattened, overridden, validated
from orchestrator.cluster.ray_api import Cluster
from orchestrator.kinds.diagnosis import SUBMIT_AGAIN, Diagnosis, Remains, diagnosed
from orchestrator.kinds.inputs.run_data import sweep_bindings
from orchestrator.kinds.kind import Continuation, JobKind, Kind, Request
from orchestrator.kinds.train.train_kind import training_remains, where_training_resumes
from orchestrator.kinds.trial_ledger import SETTLED, outcome, sweep_of, trial_records, trials_left
from orchestrator.serving.deploy.control import adding_environment
from orchestrator.spec.job import DEFAULTS_VERSION, Job
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.key_rules import Rule, keys_with


def sweep_request(sweep: Sweep, jobs: Mapping[str, Job]) -> Request:
    return Request("sweep", sweep, list(jobs.values()), RunState(defaults=DEFAULTS_VERSION), sweep.promote)


class SweepKind(JobKind):
    def run(self, records: Records, run_id: str) -> None:
        from orchestrator.kinds.sweep.sweep_driver import run_sweep  # late, so that a client does not wait for Ray Tune

        run_sweep(records, run_id)

    def environment(self, config: Mapping[str, Any], cluster: Cluster) -> dict[str, str]:
        return adding_environment(cluster) if config["serve"] else {}

    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> Continuation:
        sweep = _changed(sweep_of(records, record), flattened(overrides), origins)
        trials = trial_records(records, record.run_id)
        if record.status == "succeeded" and not trials_left(sweep, trials):
            raise BadInput(f"Sweep {record.run_id} has no trial left to run. To add seeds, give seeds=[...].")
        invalid = {name for (name, _), trial in trials.items() if outcome(trial) == "invalid"}
        bindings = sweep_bindings(records, record.run_id)
        jobs = [sweep.trial_job(name) for name in sweep.variants if name not in invalid]
        return Continuation(sweep, jobs, bindings, has_begun=bool(bindings))

    def remains(self, records: Records, record: Record) -> Remains:
        trials = trial_records(records, record.run_id)
        left = trials_left(sweep_of(records, record), trials)
        return Remains(trials_left=left, has_finished_trial=any(trial.result for trial in trials.values()))

    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        if record.state.cause == "bad_input" and not remains.has_finished_trial:
            return diagnosed(record, SUBMIT_AGAIN)
        if remains.trials_left != 0:
            left = f"the {remains.trials_left} trial(s)" if remains.trials_left else "the trials"
            then = f"Resuming runs {left} still to do, each from its checkpoint if it has one."
        elif remains.has_finished_trial:
            then = "No trial is left to run, so resuming only draws the conclusion."
        else:
            return Diagnosis(
                "No trial finished", "Each would end the same way again. Change the sweep, and submit it anew."
            )
        return diagnosed(record, then, (record.run_id,))


class TrialKind(Kind):
    """It runs as part of its sweep's attempt, and is stopped and resumed with that."""

    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> NoReturn:
        raise BadInput(f"{record.run_id} is a trial. Resume its sweep, {record.state.sweep}.")

    def remains(self, records: Records, record: Record) -> Remains:
        return training_remains(records, record)

    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        if record.state.cause == "diverged":
            advice = "A trial's settings are fixed, so its sweep marks the row and does not run it again."
            return replace(diagnosed(record), advice=advice)
        if outcome(record) in SETTLED:
            return diagnosed(record)
        return diagnosed(record, where_training_resumes(remains), (record.state.sweep,))

    def spare_checkpoints(self, records: Records, record: Record, folder: Path) -> tuple[list[Path], str]:
        spare = list(folder.glob("checkpoints/step-*")) if outcome(record) in SETTLED else []
        return spare, "a finished trial is never resumed"


def _changed(before: Sweep, changes: dict[str, Any], origins: Origins) -> Sweep:
    own, layout = keys_with(Sweep, Rule.LENGTH), keys_with(Job, Rule.LAYOUT)
    for key in changes:
        if key not in own + layout:
            raise BadInput(
                f"{key} cannot change in a sweep that has begun, as its trials could no longer be compared. "
                f"These can: {', '.join(own + layout)}."
            )
    placed = {key if key in own else f"job.{key}": value for key, value in changes.items()}
    sweep = validated(Sweep, overridden(before.as_json(), placed), origins)
    if not set(before.seeds) <= set(sweep.seeds):
        raise BadInput(
            f"seeds may gain values but not lose any of {list(before.seeds)}: that would be picking results."
        )
    if before.trial_job(before.baseline).train.minutes and set(changes) & set(layout):
        raise BadInput("These trials are limited by train.minutes, so on another layout they could not be compared.")
    added = [seed for seed in sweep.seeds if seed not in before.seeds]
    variants = {
        name: variant.model_copy(update={"seeds": variant.seeds and tuple(dict.fromkeys([*variant.seeds, *added]))})
        for name, variant in sweep.variants.items()
    }
    return sweep.model_copy(update={"variants": variants})
