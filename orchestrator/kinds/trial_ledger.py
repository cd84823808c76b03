"""A sweep's trials as MLflow holds them. Resuming needs nothing else."""

from orchestrator.base.validation import validated
from orchestrator.spec.job import with_first_defaults
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.tracking.records import Record, Records
from workers.base.errors import BadInput

Trial = tuple[str, int]  # variant and seed

# Trials that would end the same way again.
SETTLED = ("succeeded", "diverged", "pruned", "invalid")


def sweep_of(records: Records, record: Record) -> Sweep:
    if record.kind != "sweep":
        raise BadInput(f"{record.run_id} is not a sweep. `transduce jobs status {record.run_id}` shows it.")
    stored = records.config(record.run_id)
    if record.state.defaults == 1:
        stored["job"] = with_first_defaults(stored["job"])
    return validated(Sweep, stored)


def trial_records(records: Records, sweep_id: str) -> dict[Trial, Record]:
    return {(child.state.variant, child.state.seed or 0): child for child in records.children(sweep_id)}


def outcome(record: Record | None) -> str:
    """A trial's status, with `diverged`, `pruned` and `invalid` told apart from other failures and stops."""
    if record is None:
        return "not run"
    return record.state.cause if record.state.cause in SETTLED else record.status


def outstanding(sweep: Sweep, trials: dict[Trial, Record]) -> list[Trial]:
    return [trial for trial in sweep.trials() if outcome(trials.get(trial)) not in SETTLED]


def trials_left(sweep: Sweep, trials: dict[Trial, Record]) -> int:
    return len(outstanding(sweep, trials)) + sweep.points_to_draw * len(sweep.seeds)
