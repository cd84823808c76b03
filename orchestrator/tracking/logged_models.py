"""A run's delivered model in MLflow: its folder wrapped as an MLflow model, and its translations of the dev set."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orchestrator.base.code_archive import CODE_ROOT
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.metrics.scores import Measured
from workers.models.folder import DESCRIPTION_FILE

# The code goes with the model, as Transduce itself is on no package index. These are what that code imports.
REQUIREMENTS = (
    "babel",
    "numpy",
    "pydantic",
    "regex",
    "safetensors",
    "sentencex",
    "sentencepiece",
    "torch",
    "unicode-rbnf",
)
FIRST_ARTIFACT = "model"
ARTIFACT = re.compile(r"model(?:-[0-9]+)?")
FOLDER_IN_ARTIFACT = "artifacts/model"


def log_model(records: Records, run_id: str, folder: Path, dev: Sequence[Measured]) -> None:
    import mlflow.pyfunc  # slow, and only the end of a run needs it

    # A resumed run delivers again, and a registered version must go on meaning the same weights.
    taken = model_artifacts(records, run_id)
    names = [FIRST_ARTIFACT, *(f"model-{number}" for number in range(2, len(taken) + 2))]
    path = next(name for name in names if name not in taken)
    # MLflow warns that it cannot make a schema of the model's annotations, and none is wanted.
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings(record=True):
        staging = Path(temporary) / "staging"
        if folder.name != "model":  # MLflow keeps the folder's name, and the registry looks for this one
            folder = shutil.copytree(folder, Path(temporary) / "model")
        mlflow.pyfunc.save_model(
            str(staging),
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"model": str(folder)},
            code_paths=[str(CODE_ROOT / "model"), str(CODE_ROOT / "workers")],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
        records.client.log_artifacts(run_id, str(staging), path)
    records.save_json(run_id, f"configs/{path}.json", records.config(run_id))
    save_dev_sentences(records, run_id, path, dev)
    # A version that the run has holds an earlier model.
    records.update(run_id, RunState(model_artifact=path, registered="", promotion=None))


def model_artifacts(records: Records, run_id: str) -> list[str]:
    return [artifact.path for artifact in records.client.list_artifacts(run_id) if ARTIFACT.fullmatch(artifact.path)]


def stored_description(records: Records, run_id: str, artifact: str) -> dict[str, Any]:
    return dict(records.load_json(run_id, f"{artifact}/{FOLDER_IN_ARTIFACT}/{DESCRIPTION_FILE}"))


def model_artifact(record: Record) -> str:
    if record.state.output:
        raise BadInput(f"Job {record.run_id} is a batch job, which makes files and no model.")
    if not record.state.model_artifact:
        raise BadInput(f"Job {record.run_id} has delivered no model: its status is {record.status}.")
    return record.state.model_artifact


def save_dev_sentences(records: Records, run_id: str, artifact: str, sentences: Sequence[Measured]) -> None:
    records.save_json(run_id, f"dev/{artifact}.json", list(map(asdict, sentences)))


def dev_sentences(records: Records, record: Record, artifact: str | None = None) -> list[Measured]:
    """Of the run's latest model, unless `artifact` names an earlier one."""
    stored = records.load_json(record.run_id, f"dev/{artifact or model_artifact(record)}.json")
    return [Measured(**sentence) for sentence in stored]
