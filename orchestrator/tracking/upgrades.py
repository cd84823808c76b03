"""Reads the tags of a run from the first release as they would be written today. The store is not changed."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mlflow.exceptions import MlflowException

from orchestrator.tracking.winners import REPORT_FILE, winner_tags
from workers.reasons import FRAME, last_words, without_terminal_codes

# That release kept the last 800 characters of a worker's error, after these words.
WORKER_ERROR = re.compile(r"A worker failed, also after (\d+) restart\(s\): (.*)", re.DOTALL)
KEPT_CHARACTERS = 800


def upgraded(run: Any, tags: dict[str, str], load_json: Callable[[str], Any]) -> dict[str, str]:
    """`tags` are ours, and `load_json` reads one of the run's files."""
    changes = {}
    if "opened" not in tags:
        changes = _clock(run, tags)
        if error := tags.get("error"):
            changes |= {"error": upgraded_error(error)} | ({"cause": "worker"} if WORKER_ERROR.match(error) else {})
    if tags.get("kind") == "sweep" and tags.get("result") and "winner_seeds" not in tags:
        changes["result"] = ""  # it has the best seed's scores, and only the report has the means
        with suppress(MlflowException, OSError, json.JSONDecodeError):
            changes |= winner_tags(load_json(REPORT_FILE))
    return tags | changes


def upgraded_error(error: str) -> str:
    if not (parts := WORKER_ERROR.search(error)):
        return last_words(error) if FRAME.search(error) else without_terminal_codes(error)
    restarts, kept = parts.groups()
    if len(kept) >= KEPT_CHARACTERS:  # so its first sentence or line is only the end of one
        kept = re.split(r"\n|(?<=\.) (?=[A-Z])", kept, maxsplit=1)[-1]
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
