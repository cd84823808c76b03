"""Model folders as runs. A version's files must be in MLflow, where only a run can hold them."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.tracking.logged_models import (
    FIRST_ARTIFACT,
    dev_sentences,
    log_model,
    model_artifacts,
    save_dev_sentences,
    stored_description,
)
from orchestrator.tracking.records import Records, where
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from workers.base.directions import Example
from workers.base.errors import BadInput, WorkFailed
from workers.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE, ModelDescription, read_description
from workers.pretrained.cache import HUB_PREFIX
from workers.tokenizers.subwords import TOKENIZER_FILE


def _description_hash(folder: Path) -> str:
    """Of what is stored, which stays the same in every release."""
    stored = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def delivery_of(records: Records, folder: Path, model: ModelDescription) -> str | None:
    """`RUN_ID/ARTIFACT`, if MLflow holds this very model: from the run that trained it, or from an earlier import."""
    with suppress(BadInput):
        run = records.get(str(model.origin.get("run_id")))
        for artifact in model_artifacts(records, run.run_id):
            if ModelDescription.model_validate(stored_description(records, run.run_id, artifact)) == model:
                return f"{run.run_id}/{artifact}"
    imported = records.search(where(RunState(description_sha256=_description_hash(folder))))
    return next((f"{run.run_id}/{FIRST_ARTIFACT}" for run in imported if run.status == "succeeded"), None)


@contextmanager
def snapshot(folder: Path, model: ModelDescription) -> Iterator[Path]:
    """So that what is registered is what was judged, and none of the other files that the folder may hold."""
    with tempfile.TemporaryDirectory() as temporary:
        (copy := Path(temporary) / "model").mkdir()
        for name in (DESCRIPTION_FILE, TOKENIZER_FILE, WEIGHTS_FILE):
            shutil.copyfile(folder / name, copy / name)
        if read_description(copy) != model:
            raise WorkFailed(f"{folder} changed while it was being read. Try again.")
        yield copy


def import_model(records: Records, folder: Path, model: ModelDescription, source: str) -> str:
    """Returns `RUN_ID/ARTIFACT`. `source` is where the user has the folder."""
    config = model.model_dump(mode="json", include={"task", "model", "decode"})
    config["data"] = model.directions.first._asdict()
    state = RunState(
        imported_from=source,
        description_sha256=_description_hash(folder),
        languages=str(model.directions).lower(),
        parameters=model.model.parameter_count,
    )
    name = source.partition("@")[0] if source.startswith(HUB_PREFIX) else Path(source).name
    run_id = records.create(f"{name} (imported)", "import", config, state)
    try:
        log_model(records, run_id, folder, [])
    except BaseException:
        records.client.delete_run(run_id)
        raise
    records.close(run_id, "succeeded")
    return f"{run_id}/{FIRST_ARTIFACT}"


def give_dev_set(records: Records, delivery: str, folder: Path, examples: Sequence[Example]) -> None:
    """An import keeps the first sentences that it is judged on, for its successors to be judged on."""
    run, artifact = Registry(records).run_model(delivery)
    if not examples or not run.state.imported_from or run.is_deleted or dev_sentences(records, run, artifact):
        return
    from workers.tasks.evaluation import measure_examples, summarize  # these wait for PyTorch
    from workers.tasks.stored_models import open_model

    model = open_model(folder)
    evaluation = summarize(measure_examples(model, examples, model.decode), examples[0].direction.target)
    save_dev_sentences(records, run.run_id, artifact, evaluation.sentences)
    records.update(run.run_id, RunState(result=evaluation.metrics("dev"), signature=evaluation.scores.signature))
