"""How one of a run's models was trained. A resume may since have changed the run's settings and taken it further."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from orchestrator.base.validation import overridden
from orchestrator.tracking.logged_models import stored_description
from orchestrator.tracking.records import Record, Records


@dataclass(frozen=True)
class Recipe:
    config: dict[str, Any]
    steps: int | None
    code: str
    is_exact: bool = True  # or else only the settings that the run was first submitted with are known


def recipe_of(records: Records, record: Record, artifact: str) -> Recipe:
    if record.status == "succeeded" and record.state.model_artifact == artifact:
        steps = int(record.metrics.get("step", 0)) or None
        return Recipe(records.config(record.run_id), steps, record.state.code_hash)
    origin: dict[str, Any] = {}
    with suppress(MlflowException, OSError):
        origin = stored_description(records, record.run_id, artifact)["origin"]
    steps, code = max(origin.get("averaged_steps", ()), default=None), origin.get("code_hash", "")
    with suppress(MlflowException, OSError):
        return Recipe(records.load_json(record.run_id, f"configs/{artifact}.json"), steps, code)
    submitted = records.client.get_run(record.run_id).data.params
    return Recipe(overridden({}, {key: _value(text) for key, text in submitted.items()}), steps, code, is_exact=False)


def _value(parameter: str) -> Any:
    """Text is stored as it is, and anything else as JSON."""
    with suppress(ValueError):
        return json.loads(parameter)
    return parameter
