"""Puts a run's record back when its next attempt is refused. That attempt reads the record, so it is written first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import tag_of
from workers.base.errors import BadInput, WorkFailed

# Ray may have taken the attempt's name although its answer was lost, and takes no name twice.
_KEPT_TAG = tag_of("attempts")


@contextmanager
def undone_if_refused(records: Records, run_id: str, files: Sequence[str]) -> Iterator[None]:
    """Covers the status, the end, the tags, and these JSON artifacts."""
    client = records.client
    before = client.get_run(run_id)
    present = {artifact.path for artifact in client.list_artifacts(run_id)}
    contents = {name: records.load_json(run_id, name) for name in files if name in present}
    try:
        yield
    except (BadInput, WorkFailed):
        for name, content in contents.items():
            if records.load_json(run_id, name) != content:
                records.save_json(run_id, name, content)
        after = client.get_run(run_id)
        for key, value in after.data.tags.items():
            if key not in before.data.tags:
                client.delete_tag(run_id, key)
            elif value != before.data.tags[key] and key != _KEPT_TAG:
                client.set_tag(run_id, key, before.data.tags[key])
        if (after.info.status, after.info.end_time) == (before.info.status, before.info.end_time):
            raise
        if before.info.status == "RUNNING":  # an interrupted job
            client.update_run(run_id, status="RUNNING")
        else:
            client.set_terminated(run_id, before.info.status, before.info.end_time)
        raise
