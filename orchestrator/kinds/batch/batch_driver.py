"""A batch inside its Ray job: cut the files, have the engines answer the shards, and write each finished file."""

import shutil
from pathlib import Path

from orchestrator.base.validation import validated
from orchestrator.cluster.resources import NODES_FILE
from orchestrator.kinds.engine_pool import EnginePool
from orchestrator.kinds.inputs.input_files import Inputs
from orchestrator.kinds.inputs.pinned_models import pinned_models
from orchestrator.spec.batch import Batch
from orchestrator.spec.preflight import check_writable
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.base.files import json_hash, sha256_of
from workers.base.key_rules import Rule, keys_with
from workers.base.locations import Location
from workers.bulk.file_options import FileOptions
from workers.bulk.file_shards import CutFile, FileAnswer, cut
from workers.bulk.outputs import WARNINGS_SUFFIX, deliver, places_of
from workers.bulk.shards import SHARDS_FOLDER, Backlog, Pool, now_and_then, results_name
from workers.textfiles.streams import open_input


def run_batch(records: Records, run_id: str, pool: Pool | None = None) -> None:
    _Attempt(records, run_id).run(pool)


class _Attempt:
    def __init__(self, records: Records, run_id: str) -> None:
        self._records, self._run_id = records, run_id
        self._batch = batch = validated(Batch, records.config(run_id))
        self._inputs, self._output = Inputs(records, run_id), Location(batch.output)
        self._storage = Location(records.state(run_id).storage)
        self._folder = self._storage / "runs" / run_id
        self._engines = EnginePool.on(records.load_json(run_id, NODES_FILE), batch.device, batch.workers)
        self._warnings: dict[str, int] = {}  # of each file that has been written

    def run(self, pool: Pool | None) -> None:
        batch = self._batch
        self._records.update(self._run_id, RunState(phase="reading the files"))
        check_writable(self._output, "--output")
        self._inputs.record_as_read(self._inputs.hashes_now(batch.paths))
        glossary, memory = self._copy_of(batch.glossary), self._copy_of(batch.memory)
        settings = batch.model_dump(
            mode="json", include=FileOptions.model_fields.keys() - keys_with(Batch, Rule.LAYOUT)
        )
        # The copies' paths have their hashes, and a home may move.
        copies = [copy and copy.path.removeprefix(self._folder.path) for copy in (glossary, memory)]
        results = self._folder / SHARDS_FOLDER / results_name([settings, copies])
        backlog = Backlog(self._folder, results)
        files = [self._cut(name, backlog) for name in batch.files]
        if done := backlog.progress.lines:
            self._records.add_notice(self._run_id, f"Resumed with {done:,} lines already translated.")

        models = pinned_models(self._records, self._run_id)[batch.model]
        answer = FileAnswer(models, self._storage, self._engines.device, batch, glossary, memory)
        left = {file.name: {name for name in file.shards if not backlog.is_finished(name)} for file in files}
        owners = {name: file for file in files for name in left[file.name]}

        def finished(shard: str) -> None:
            left[(file := owners[shard]).name].remove(shard)
            if not left[file.name]:
                self._deliver(file, backlog, results)

        for file in (file for file in files if not left[file.name]):
            self._deliver(file, backlog, results)
        self._report(backlog)
        for _ in now_and_then(map(finished, backlog.work_off(answer, pool or self._engines))):
            self._report(backlog)
        self._conclude(backlog)

    def _local(self, path: str) -> Path:
        return Path(self._inputs.fetched(self._storage, path))

    def _copy_of(self, path: str | None) -> Location | None:
        """Where every engine can read it, and nobody edits it meanwhile."""
        if not path:
            return None
        local = self._local(path)
        copy = self._folder / SHARDS_FOLDER / sha256_of(local) / Location(path).name
        with local.open("rb") as original, copy.writing_file() as stream:
            shutil.copyfileobj(original, stream)
        return copy

    def _cut(self, name: str, backlog: Backlog) -> CutFile:
        with open_input(self._local(name)) as file:
            file.name = name
            return cut(file, self._batch, backlog, self._folder / SHARDS_FOLDER / "documents")

    def _deliver(self, file: CutFile, backlog: Backlog, results: Location) -> None:
        """What an earlier attempt wrote stays, since someone may be correcting it already."""
        receipt = self._folder / SHARDS_FOLDER / "receipts" / json_hash(file.name)
        version = json_hash([results.name, file.shards, file.copy and file.copy.name])
        written, _, warnings = receipt.read_bytes().decode().partition(" ") if receipt.exists() else ("", "", "")
        if written == version and places_of(file.name, self._output)[0].exists():
            self._warnings[file.name] = int(warnings)
            return
        receipt.remove()
        self._warnings[file.name] = deliver(file, backlog, self._output, self._run_id)
        with receipt.writing_file() as stream:
            stream.write(f"{version} {self._warnings[file.name]}".encode())

    def _report(self, backlog: Backlog) -> None:
        progress = backlog.progress
        latest = {"step": progress.lines, "progress": progress.share, "seconds_left": progress.seconds_left}
        phase = f"translating, {progress.lines:,} of {progress.total_lines:,} lines"
        self._records.update(self._run_id, RunState(phase=phase, latest=latest | self._counts(backlog)))

    def _counts(self, backlog: Backlog) -> dict[str, int]:
        warnings = sum(self._warnings.values())
        return {"files": len(self._warnings), "lines": backlog.progress.lines, "warnings": warnings}

    def _conclude(self, backlog: Backlog) -> None:
        counts = self._counts(backlog)
        if counts["warnings"]:
            where = f"beside each output that has any, in a file that ends in {WARNINGS_SUFFIX}"
            self._records.add_notice(self._run_id, f"There are {counts['warnings']:,} warning(s). They are {where}.")
        self._records.update(self._run_id, RunState(latest={"step": counts["lines"], "progress": 1.0}, result=counts))
        self._folder.remove()
