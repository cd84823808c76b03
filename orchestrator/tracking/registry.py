"""Names for models: MLflow's registry, with the alias `champion` for the version in use."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from filelock import FileLock
from mlflow.exceptions import MlflowException

from orchestrator.tracking.names import check_model_name
from orchestrator.tracking.packaging import model_artifact
from orchestrator.tracking.records import JOB_ID, TAG_PREFIX, Record, Records, unless_missing
from workers.errors import BadInput
from workers.files import atomic_folder
from workers.home import transduce_home

CHAMPION = "champion"
# Earlier champions, oldest first, for rolling back.
HISTORY_TAG = f"{TAG_PREFIX}past_champions"
HISTORY_LENGTH = 200
FOLDER_IN_ARTIFACT = "artifacts/model"
REFERENCE = re.compile(r"(?P<name>[^@/]+)(?:@(?P<alias>[\w-]+)|/(?P<version>[0-9]{1,9}))?")
# A resumed run delivers again, so its id alone means its newest model.
RUN_REFERENCE = re.compile(rf"(?P<id>{JOB_ID.pattern})(?:/(?P<artifact>model(?:-[0-9]+)?))?")


class Registry:
    def __init__(self, records: Records) -> None:
        self._records, self._client = records, records.client

    def promote(self, run_id: str, name: str) -> str:
        """Makes a run's model `name@champion`, and returns its version. One model gets one version."""
        check_model_name(name)
        record = self._records.get(run_id)
        source = f"{record.artifact_uri}/{model_artifact(record)}"
        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        versions = self._client.search_model_versions(f"run_id = '{record.run_id}'")
        known = next((version for version in versions if (version.name, version.source) == (name, source)), None)
        version = str((known or self._client.create_model_version(name, source, run_id=record.run_id)).version)
        reigning = self.champion(name)
        if reigning and str(reigning.version) != version:
            self._set_history(name, [*self._history(name), str(reigning.version)])
        self._client.set_registered_model_alias(name, CHAMPION, version)
        self._records.tag(record.run_id, registered=f"{name}/{version}")
        return version

    def roll_back(self, name: str) -> str:
        """Restores the champion before this one, and returns its version."""
        check_model_name(name)
        self._version(name)
        history = self._history(name)
        if not history:
            raise BadInput(f"{name} has no earlier champion to go back to.")
        version = str(self._version(f"{name}/{history[-1]}").version)
        self._client.set_registered_model_alias(name, CHAMPION, version)
        self._set_history(name, history[:-1])
        return version

    def champion(self, name: str) -> Any:
        with unless_missing():
            return self._client.get_model_version_by_alias(name, CHAMPION)
        return None

    def pin(self, reference: str) -> str:
        """`name/version` for a registry reference."""
        version = self._version(reference)
        return f"{version.name}/{version.version}"

    def fetch(self, reference: str) -> tuple[str, str | None, str, Path]:
        """A run id's or registry reference's name, version, pinned reference and folder."""
        if (run := RUN_REFERENCE.fullmatch(reference)) and not self.champion(run["id"]):
            record = self._records.get(run["id"])
            record = self._records.get(record.tags.get("winner_run_id") or record.run_id)
            artifact = run["artifact"] or model_artifact(record)
            return record.run_id, None, f"{record.run_id}/{artifact}", self._folder(record, artifact)
        version = self._version(reference)
        if not version.run_id:
            raise BadInput(f"{reference} is in the registry, but Transduce did not train it.")
        folder = self._folder(self._records.get(version.run_id), artifact_of(version))
        return version.name, str(version.version), f"{version.name}/{version.version}", folder

    def _version(self, reference: str) -> Any:
        if parts := REFERENCE.fullmatch(reference):
            with unless_missing():
                if parts["version"]:
                    return self._client.get_model_version(parts["name"], parts["version"])
                return self._client.get_model_version_by_alias(parts["name"], parts["alias"] or CHAMPION)
        names = ", ".join(model.name for model in self._client.search_registered_models(max_results=20)) or "none yet"
        raise BadInput(f"No model folder, run or registered model is called {reference!r}. Registered names: {names}.")

    def _folder(self, record: Record, artifact: str) -> Path:
        path = f"{artifact}/{FOLDER_IN_ARTIFACT}"
        root = urlparse(record.artifact_uri)
        if root.scheme in ("", "file"):
            return Path(unquote(root.path) if root.scheme else record.artifact_uri) / path
        cached = transduce_home() / "models" / hashlib.sha256(f"{record.run_id}/{path}".encode()).hexdigest()[:20]
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cached.with_suffix(".lock")):
            if not cached.exists():
                with atomic_folder(cached) as draft:
                    # Where under `draft` the folder lands depends on the kind of store.
                    Path(self._client.download_artifacts(record.run_id, path, str(draft))).rename(draft / "fetched")
        return cached / "fetched"

    def _history(self, name: str) -> list[str]:
        return list(json.loads(self._client.get_registered_model(name).tags.get(HISTORY_TAG, "[]")))

    def _set_history(self, name: str, versions: list[str]) -> None:
        self._client.set_registered_model_tag(name, HISTORY_TAG, json.dumps(versions[-HISTORY_LENGTH:]))


def artifact_of(version: Any) -> str:
    """Which of its run's models a registered version is."""
    return str(version.source.rpartition("/")[2])
