"""The registry as a person reads it: each name's versions, and the runs that they came from."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from orchestrator.base.model_names import MODEL_NAME
from orchestrator.tracking.logged_models import model_artifact, stored_description
from orchestrator.tracking.records import Record, Records, unless_missing
from orchestrator.tracking.registry import (
    CHAMPION,
    HISTORY_TAG,
    REFERENCE,
    RUN_REFERENCE,
    Registry,
    artifact_of,
)
from orchestrator.tracking.run_pages import runs_by_id
from workers.base.errors import BadInput

MAX_NAMES = 1000


@dataclass(frozen=True)
class Version:
    number: str
    created: float
    record: Record | None  # None if Transduce did not train it, or its run was deleted
    artifact: str
    metrics: dict[str, float]
    refusal: str | None  # the gate's, if it was held back

    @property
    def delivery(self) -> str | None:
        return f"{self.record.run_id}/{self.artifact}" if self.record else None

    @property
    def is_runs_newest(self) -> bool:
        """A resumed run has delivered another model since, if not."""
        return self.record is not None and self.record.state.model_artifact == self.artifact


@dataclass(frozen=True)
class Standing:
    """Of a version, as the job that it came from shows it."""

    name: str
    number: str
    champion: str | None
    is_shown_model: bool  # the one whose scores the job has now
    refusal: str | None

    @property
    def pinned(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def is_champion(self) -> bool:
        return self.number == self.champion


@dataclass(frozen=True)
class Registered:
    name: str
    champion: str | None
    previous: str | None  # what a rollback would restore
    versions: list[Version]  # newest first
    has_more: bool


@dataclass(frozen=True)
class Delivered:
    label: str
    record: Record
    artifact: str


def registered_names(records: Records) -> list[Any]:
    """Last changed first. A name that Transduce could not have given is someone else's."""
    models = records.client.search_registered_models(max_results=MAX_NAMES)
    ours = [model for model in models if MODEL_NAME.fullmatch(model.name)]
    return sorted(ours, key=lambda model: model.last_updated_timestamp or 0, reverse=True)


def champion_of(model: Any) -> str | None:
    return str(model.aliases[CHAMPION]) if CHAMPION in model.aliases else None


def lineage(records: Records, model: Any, most: int) -> Registered:
    """The newest `most` versions, and however old they are, the champion and the one before it."""
    newest = records.client.search_model_versions(f"name = '{model.name}'", most + 1, ["version_number DESC"])
    versions = {str(version.version): version for version in newest[:most]}
    champion, previous = champion_of(model), next(reversed(json.loads(model.tags.get(HISTORY_TAG, "[]"))), None)
    for number in {champion, previous} - {None, *versions}:
        with unless_missing():
            versions[str(number)] = records.client.get_model_version(model.name, number)
    runs = runs_by_id(records, {version.run_id for version in versions.values() if version.run_id})
    runs |= runs_by_id(records, {run.state.sweep for run in runs.values() if run.state.sweep})
    described = [_version(records, model, versions[n], runs) for n in sorted(versions, key=int, reverse=True)]
    return Registered(model.name, champion, previous if previous in versions else None, described, len(newest) > most)


def standings(records: Records, job: Record) -> list[Standing]:
    """The versions of a run's models, or of a sweep's model, newest first."""
    run = records.get(job.state.winner_run_id) if job.state.winner_run_id else job
    if not run.state.model_artifact:
        return []
    versions = [each for each in Registry(records).versions_from(run.run_id) if MODEL_NAME.fullmatch(each.name)]
    models = {name: records.client.get_registered_model(name) for name in {version.name for version in versions}}
    shown = run.state.model_artifact if run.status == "succeeded" else None
    judged = [run, *runs_by_id(records, [run.state.sweep]).values()] if versions else []
    return [
        Standing(
            version.name,
            str(version.version),
            champion_of(models[version.name]),
            artifact_of(version) == shown,
            _refusal(models[version.name], str(version.version), judged),
        )
        for version in sorted(versions, key=lambda version: version.creation_timestamp, reverse=True)
    ]


def _refusal(model: Any, number: str, jobs: Iterable[Record]) -> str | None:
    """Why the gate held a version back at the end of one of these jobs, if the champion is still the same."""
    promotions = (job.state.promotion for job in jobs if job.state.promotion)
    refusals = {(each["name"], each["version"], each["champion"]): each["refusal"] for each in promotions}
    return refusals.get((model.name, number, champion_of(model)))


def _version(records: Records, model: Any, version: Any, runs: dict[str, Record]) -> Version:
    record, number, artifact, metrics = runs.get(version.run_id), str(version.version), artifact_of(version), {}
    if record and record.state.model_artifact == artifact and record.result:
        metrics = record.result
    elif record:  # whose own figures are now about later training
        # Its files may have been deleted, or it was registered by hand from others.
        with suppress(MlflowException, OSError, ValueError, KeyError):
            metrics = stored_description(records, record.run_id, artifact)["origin"].get("metrics", {})
    refusal = _refusal(model, number, runs.values())
    return Version(number, version.creation_timestamp / 1000, record, artifact, metrics, refusal)


def delivered(records: Records, reference: str) -> Delivered:
    """The model that a run id or a registry reference means, without fetching its weights."""
    registry = Registry(records)
    if (run := RUN_REFERENCE.fullmatch(reference)) and not registry.champion(run["id"]):
        record = records.get(run["id"])
        record = records.get(record.state.winner_run_id) if record.state.winner_run_id else record
        if run["artifact"] and not records.client.list_artifacts(record.run_id, run["artifact"]):
            raise BadInput(f"Job {record.run_id} has no model called {run['artifact']}.")
        return Delivered(record.name, record, run["artifact"] or model_artifact(record))
    if not ((parts := REFERENCE.fullmatch(reference)) and MODEL_NAME.fullmatch(parts["name"])):
        raise BadInput(f"{reference!r} is neither a run id nor a name in the registry.")
    pinned = registry.pin(reference)
    version = records.client.get_model_version(*pinned.split("/"))
    if not version.run_id:
        raise BadInput(f"{reference} is in the registry, but Transduce did not train it.")
    return Delivered(pinned, records.get(version.run_id), artifact_of(version))
