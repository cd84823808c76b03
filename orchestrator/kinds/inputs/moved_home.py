"""Brings a job's recorded paths into this TRANSDUCE_HOME, so that a moved home resumes it, and a copy by itself."""

from typing import Any

from orchestrator.kinds.inputs.input_files import INPUTS_FILE
from orchestrator.tracking.homes import if_in_this_home, in_this_home
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import users_tracking_uri
from workers.base.home import transduce_home
from workers.base.locations import Location


def rehomed(records: Records, record: Record) -> Record:
    """For a job or sweep that is not running. It stays the same job."""
    config = records.config(record.run_id)
    has_own_storage = bool(config.get("job", config).get("storage"))
    # The first release recorded no home, but by default its storage was one.
    former = record.state.home or (None if has_own_storage else record.state.storage)
    if not former or former == str(transduce_home()):
        return record
    storage = in_this_home(record.state.storage or former, former)
    # An MLflow server also has colleagues' jobs, whose checkpoints never were in this home.
    if users_tracking_uri() and record.metrics and not (Location(storage) / "runs" / record.run_id).exists():
        return record

    def moved(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {moved(name): moved(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [moved(item) for item in value]
        if isinstance(value, str):
            return (in_this_home if key == "storage" else if_in_this_home)(value, former)
        return value

    if record.state.has_inputs:
        records.save_json(record.run_id, INPUTS_FILE, moved(records.load_json(record.run_id, INPUTS_FILE)))
    records.save_config(record.run_id, moved(config))
    model = record.state.model_folder  # which was read as it is here
    records.update(record.run_id, RunState(home=str(transduce_home()), storage=storage, model_folder=model))
    return records.get(record.run_id)
