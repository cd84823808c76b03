"""Names for models: MLflow's registry, with the alias `champion` for the version in use."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from mlflow.exceptions import MlflowException

from orchestrator.base.model_names import check_model_name
from orchestrator.tracking.logged_models import ARTIFACT, FOLDER_IN_ARTIFACT, model_artifact, stored_description
from orchestrator.tracking.records import JOB_ID, Record, Records, unless_missing
from orchestrator.tracking.run_state import TAG_PREFIX, RunState
from orchestrator.tracking.turns import turn
from workers.base.directions import Direction, Directions
from workers.base.errors import BadInput
from workers.base.files import build_once
from workers.base.home import transduce_home
from workers.models.folder import ModelDescription

CHAMPION = "champion"
# Earlier champions, oldest first, for rolling back.
HISTORY_TAG = f"{TAG_PREFIX}past_champions"
HISTORY_LENGTH = 200
WEIGHTS_TAG = f"{TAG_PREFIX}weights_sha256"
REFERENCE = re.compile(r"(?P<name>[^@/]+)(?:@(?P<alias>[\w-]+)|/(?P<version>[0-9]{1,9}))?")
# A resumed run delivers again, so its id alone means its newest model.
RUN_REFERENCE = re.compile(rf"(?P<id>{JOB_ID.pattern})(?:/(?P<artifact>{ARTIFACT.pattern}))?")
ANY_CHAMPION = "any"


class ChampionChanged(Exception):
    """The alias is no longer where the caller saw it."""


class Registry:
    """A `delivery` is one of a run's models, as `RUN_REFERENCE` has it."""

    def __init__(self, records: Records) -> None:
        self._records, self._client = records, records.client

    def register(self, delivery: str, name: str, weights_sha256: str = "") -> str:
        """Returns its version. One model gets one version of a name."""
        with self._turn(name):
            return self._register(delivery, name, weights_sha256)

    def promote(self, delivery: str, name: str, replacing: str | None = ANY_CHAMPION, weights_sha256: str = "") -> str:
        """Also makes it the champion, if that is still the version `replacing`. `orchestrator.promotion` judges."""
        with self._turn(name) as check_turn:
            reigning = self.champion_number(name)
            if replacing not in (ANY_CHAMPION, reigning):
                raise ChampionChanged
            version = self._register(delivery, name, weights_sha256)
            if reigning != version:
                history = self._history(name, reigning)
                check_turn()
                self._set_history(name, [*history, reigning] if reigning else history)
                self._client.set_registered_model_alias(name, CHAMPION, version)
        return version

    def roll_back(self, name: str) -> str:
        """Restores the champion before this one, and returns its version."""
        check_model_name(name)
        self._version(name)
        with self._turn(name) as check_turn:
            history = self._history(name, self.champion_number(name))
            if not history:
                raise BadInput(f"{name} has no earlier champion to go back to.")
            version = str(self._version(f"{name}/{history[-1]}").version)
            check_turn()
            self._client.set_registered_model_alias(name, CHAMPION, version)
            self._set_history(name, history[:-1])
        return version

    def version_of(self, delivery: str, name: str) -> str | None:
        record, artifact = self.run_model(delivery)
        versions = self.versions_from(record.run_id)
        return next((str(v.version) for v in versions if (v.name, artifact_of(v)) == (name, artifact)), None)

    def versions_from(self, run_id: str) -> list[Any]:
        return list(self._client.search_model_versions(f"run_id = '{run_id}'"))

    def check_languages(self, name: str, directions: Directions) -> None:
        """Before a job starts, so that it does not train only to be refused."""
        if (version := self.champion(name)) and version.run_id:
            stored = stored_description(self._records, version.run_id, artifact_of(version))
            kept_directions(name, ModelDescription.model_validate(stored).directions, directions)

    def champion_number(self, name: str) -> str | None:
        return str(version.version) if (version := self.champion(name)) else None

    def champion(self, name: str) -> Any:
        with unless_missing():
            return self._client.get_model_version_by_alias(name, CHAMPION)
        return None

    def pin(self, reference: str) -> str:
        """`name/version` for a registry reference."""
        version = self._version(reference)
        return f"{version.name}/{version.version}"

    def run_model(self, reference: str) -> tuple[Record, str]:
        """The run and the artifact that a `RUN_REFERENCE` means. A sweep means its winner."""
        job_id, _, artifact = reference.partition("/")
        record = self._records.get(job_id)
        if record.kind == "sweep":
            if not record.state.winner_run_id:
                raise BadInput(
                    f"Sweep {record.run_id} has chosen no winner, and its status is {record.status}. "
                    "Let it finish, or name one of its trials by that trial's run id."
                )
            record = self._records.get(record.state.winner_run_id)
        return record, artifact or model_artifact(record)

    def fetch(self, reference: str) -> tuple[Any, str, Path]:
        """A run id's or registry reference's version (None for a run id), delivery and folder."""
        if (run := RUN_REFERENCE.fullmatch(reference)) and not self.champion(run["id"]):
            version, (record, artifact) = None, self.run_model(reference)
        elif (version := self._version(reference)).run_id:
            record, artifact = self._records.get(version.run_id), artifact_of(version)
        else:
            raise BadInput(f"{reference} is in the registry, but Transduce did not put it there.")
        return version, f"{record.run_id}/{artifact}", self._folder(record, artifact)

    def _turn(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        check_model_name(name)
        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return turn(self._client, name)

    def _register(self, delivery: str, name: str, weights_sha256: str) -> str:
        record, artifact = self.run_model(delivery)
        if not (version := self.version_of(delivery, name)):
            source, tags = f"{record.artifact_uri}/{artifact}", {WEIGHTS_TAG: weights_sha256} if weights_sha256 else {}
            version = str(self._client.create_model_version(name, source, record.run_id, tags).version)
        # The tag speaks of the run's newest model.
        if artifact == record.state.model_artifact and not record.is_deleted:
            self._records.update(record.run_id, RunState(registered=f"{name}/{version}"))
        return version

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

        def download(draft: Path) -> None:
            # Where under `draft` the folder lands depends on the kind of store.
            Path(self._client.download_artifacts(record.run_id, path, str(draft))).rename(draft / "fetched")

        build_once(cached, download)
        return cached / "fetched"

    def _history(self, name: str, reigning: str | None) -> list[str]:
        """A move is two writes. One that died between them left the champion as its own predecessor."""
        versions = list(json.loads(self._client.get_registered_model(name).tags.get(HISTORY_TAG, "[]")))
        return versions[:-1] if versions[-1:] == [reigning] else versions

    def _set_history(self, name: str, versions: list[str]) -> None:
        self._client.set_registered_model_tag(name, HISTORY_TAG, json.dumps(versions[-HISTORY_LENGTH:]))


def kept_directions(name: str, reigning: Directions, candidate: Directions) -> list[Direction]:
    """Whoever serves a name expects its directions to stay. A name like `en-de` promises only that one."""
    promised = reigning.fitting()
    with suppress(ValueError):
        promised = [named] if reigning.has(named := Direction.parse(name)) else promised
    if not all(map(candidate.has, promised)):
        raise BadInput(
            f"{name} translates {str(reigning).lower()}, and this model {str(candidate).lower()}. Use another name."
        )
    return promised


def artifact_of(version: Any) -> str:
    """Which of its run's models a registered version is."""
    return str(version.source.rpartition("/")[2])
