"""Logs a model folder to its run, wrapped as an MLflow model."""

import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc

from orchestrator.code import CODE_ROOT
from orchestrator.tracking.records import Records

# The code goes with the model, as Transduce itself is on no package index. These are what that code imports.
REQUIREMENTS = ("numpy", "pydantic", "safetensors", "sentencepiece", "torch")


def log_model(records: Records, run_id: str, folder: Path) -> None:
    # A resumed run delivers again, and a registered version must go on meaning the same weights.
    taken = {artifact.path for artifact in records.client.list_artifacts(run_id)}
    names = ["model", *(f"model-{number}" for number in range(2, len(taken) + 2))]
    path = next(name for name in names if name not in taken)
    with tempfile.TemporaryDirectory() as temporary:
        staging = Path(temporary) / "staging"
        mlflow.pyfunc.save_model(
            str(staging),
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"model": str(folder)},
            code_paths=[str(CODE_ROOT / "model"), str(CODE_ROOT / "workers")],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
        records.client.log_artifacts(run_id, str(staging), path)
    records.tag(run_id, model_artifact=path, model_folder=folder)
