"""Reads the tags of a run from the first release as they would be written today. The store is not changed."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mlflow.exceptions import MlflowException

from orchestrator.tracking.winners import REPORT_FILE, winner_tags
from workers.base.reasons import FRAME, last_words, without_terminal_codes

if TYPE_CHECKING:
    from orchestrator.tracking.records import Records

# That release kept the last 800 characters of a worker's error, after these words.
WORKER_ERROR = re.compile(r"A worker failed, also after (\d+) restart\(s\): (.*)", re.DOTALL)
KEPT_CHARACTERS = 800


def upgraded(run: Any, tags: dict[str, str], records: "Records") -> dict[str, str]:
    """`tags` are ours, without their prefix."""
    changes = {}
    if "opened" not in tags:
        changes = _clock(run, tags)
        if error := tags.get("error"):
            changes |= {"error": upgraded_error(error)} | ({"cause": "worker"} if WORKER_ERROR.match(error) else {})
    if tags.get("kind") == "sweep" and tags.get("result") and "winner_seeds" not in tags:
        changes["result"] = ""  # it has the best seed's scores, and only the report has the means
        with suppress(MlflowException, OSError, json.JSONDecodeError):
            changes |= winner_tags(records.load_json(run.info.run_id, REPORT_FILE))
    if tags.get("registered") and tags.get("model_artifact", "model") != "model" and "promotion" not in tags:
        changes["registered"] = ""  # it was kept when a resume delivered another model
        with suppress(MlflowException):
            version = records.client.get_model_version(*tags["registered"].split("/"))
            if version.source.endswith(f"/{tags['model_artifact']}"):
                del changes["registered"]
    return tags | changes


def upgraded_error(error: str) -> str:
    if not (parts := WORKER_ERROR.search(error)):
        return last_words(error) if FRAME.search(error) else without_terminal_codes(error)
    restarts, kept = parts.groups()
    if len(kept) >= KEPT_CHARACTERS:  # so it begins in mid-sentence, or among the indented details of a Ray actor
        kept = re.split(r"\n(?!\t)|(?<=\.) (?=[A-Z])", kept, maxsplit=1)[-1]
    return f"{error[: parts.start()]}{last_words(kept)}\nThe workers had been restarted {restarts} time(s)."


def _clock(run: Any, tags: dict[str, str]) -> dict[str, str]:
    """When earlier attempts ended was not recorded, so a resumed run's time is unknown."""
    if (tags.get("attempt", "").rpartition("-")[2] or tags.get("attempts", "1")) != "1":
        return {}
    # Training logs a point every few seconds, but a sweep logs one only as a trial ends.
    points = [] if tags.get("kind") == "sweep" else run.data._metric_objs
    if not (heard := max((point.timestamp for point in points), default=run.info.end_time)):
        return {}
    return {"earlier_seconds": "0", "opened": str(run.info.start_time / 1000), "heard": str(heard / 1000)}
