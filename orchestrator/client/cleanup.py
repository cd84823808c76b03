"""Frees the space in TRANSDUCE_HOME that no job, version or resume needs. What is in doubt stays."""

import json
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.cluster.job_status import address_of, checked
from orchestrator.cluster.job_stops import no_job_starting
from orchestrator.kinds.job_kinds import KINDS
from orchestrator.serving.deploy.served_record import served_references
from orchestrator.tracking.records import Record, Records, unless_missing
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.store import anything_recorded, users_tracking_uri
from workers.base.files import draft_of
from workers.base.home import CONVERTED_FOLDER, transduce_home
from workers.bulk.pinned import PINNED_FOLDER
from workers.bulk.shards import SHARDS_FOLDER, WAITING_FOLDER
from workers.dataset.teachers import TRANSLATIONS_FOLDER
from workers.models.folder import DESCRIPTION_FILE

SHARED_FOLDERS = ("prepared", "inputs", "cache", "models", PINNED_FOLDER)
# Only names that Transduce gives. A user may keep folders of their own in a home, such as models/en-de.
HASHED = re.compile(r"[0-9a-f]{20}")
DRAFT = re.compile(r"\..+\.[0-9a-f]{32}\.draft|\.[0-9a-f]{20}\.\w+\.again")
# A command, or a job that is resumed meanwhile, leaves no other sign that it is still at work on a draft.
ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Waste:
    path: str
    bytes: int
    reason: str


@dataclass
class Cleaning:
    dry_run: bool
    removed: list[Waste] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # what could not be judged, and why

    def remove(self, folders: Iterable[Path], reason: str) -> None:
        for folder in list(folders):
            # Through a link, a copy of a home would reach the original's files.
            if not folder.is_dir() or folder.resolve() != folder:
                continue
            size = sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
            self.removed.append(Waste(str(folder), size, reason))
            if not self.dry_run:  # renamed first, so that a half of it is never taken for the whole
                shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.draft")))

    def remove_file(self, path: Path, reason: str) -> None:
        if path.is_file() and _is_abandoned(path):
            self.removed.append(Waste(str(path), path.stat().st_size, reason))
            if not self.dry_run:
                path.unlink()


def clean(dry_run: bool) -> Cleaning:
    cleaning, home = Cleaning(dry_run), transduce_home(create=False)
    # A process that has one open keeps its pages.
    cleaning.remove(_matching(home / CONVERTED_FOLDER, HASHED), "a converted model, which is made again when needed")
    _clean_drafts(cleaning, [home / CONVERTED_FOLDER])
    if not anything_recorded():
        return cleaning
    records = Records()
    runs = {run.run_id: checked(records, run) for run in records.search() if _is_ours(run)}
    deleted = {run.run_id: run for run in records.search(deleted=True)}
    for run in (*runs.values(), *deleted.values()):
        if run.state.output and (run.status != "running" or run.is_deleted):
            cleaning.remove_file(draft_of(run.run_id, Path(run.state.output).resolve()), "an output that was cut short")
    strangers = []
    for folder in sorted(filter(Path.is_dir, home.glob("runs/*"))):
        if folder.name in deleted:
            cleaning.remove(
                [*folder.glob("checkpoints/step-*"), folder / SHARDS_FOLDER], "its run was deleted in MLflow"
            )
        elif folder.name not in runs:
            strangers.append(folder)
        elif runs[folder.name].status != "running":
            run = runs[folder.name]
            cleaning.remove(*KINDS[run.kind].spare_checkpoints(records, run, folder))
            _clean_drafts(cleaning, [folder, folder / "checkpoints"])
            waiting = filter(_is_abandoned, [folder / SHARDS_FOLDER / WAITING_FOLDER])
            cleaning.remove(waiting, "text that a resume reads again")
    cleaning.kept += [
        f"{folder}: the MLflow in use does not know this run. If you are done with it, delete the folder."
        for folder in strangers
    ]

    with no_job_starting():
        every = records.search()
        # This machine may be a node of a cluster, whose jobs work on its copies whoever submitted them.
        at_work = (checked(records, run).status == "running" for run in every if _is_ours(run) or address_of(run))
        if strangers or any(at_work):
            cause = "the runs above may need them" if strangers else "a job is running"
            cleaning.kept.append(f"prepared data, uploads and copies: {cause}.")
        else:
            registered = [run for run in deleted.values() if Registry(records).versions_from(run.run_id)]
            _clean_shared(cleaning, records, [*filter(_is_ours, every), *registered], home)
    return cleaning


def _is_ours(run: Record) -> bool:
    """An MLflow server also has colleagues' runs, which need nothing of this home."""
    home = str(transduce_home())
    names_this_home = home in (run.state.home or home, run.state.storage)
    return not users_tracking_uri() or names_this_home or Path(home, "runs", run.run_id).exists()


def _config(records: Records, run: Record) -> dict[str, Any]:
    with unless_missing():  # if its submitter was killed
        return records.config(run.run_id)
    return {}


def _clean_shared(cleaning: Cleaning, records: Records, runs: list[Record], home: Path) -> None:
    """These folders are named by hashes, so a name in a job's settings, such as its parent's, means that folder."""
    served = served_references()
    named = json.dumps([served, *([run.state.as_tags(), _config(records, run)] for run in runs)])

    def unnamed(kind: str) -> Iterator[Path]:
        return (each for each in _matching(home / kind, HASHED) if each.name not in named)

    cleaning.remove(unnamed("prepared"), "prepared data that no job has")
    cleaning.remove(unnamed(TRANSLATIONS_FOLDER), "synthetic data that no job has")
    # A finished sweep may still be given trials.
    pinned = {name for run in runs if run.status != "succeeded" or run.kind == "sweep" for name in run.state.pinned}
    spare = (each for each in _matching(home / PINNED_FOLDER, HASHED) if each.name not in pinned)
    cleaning.remove(spare, "a copy of a model that no job needs")
    if not any(run.state.uploaded or run.state.parent_model for run in runs):
        cleaning.remove(unnamed("inputs"), "an upload that no job has")
    copies = [*unnamed("cache"), *unnamed("models")]
    cleaning.remove(
        (each for each in copies if not (served and any(each.glob(f"*/{DESCRIPTION_FILE}")))),
        "a copy from S3 or an MLflow server",
    )
    _clean_drafts(cleaning, [home / kind for kind in SHARED_FOLDERS])


def _clean_drafts(cleaning: Cleaning, parents: list[Path]) -> None:
    drafts = (each for parent in parents for each in _matching(parent, DRAFT))
    cleaning.remove(filter(_is_abandoned, drafts), "a write that was cut short")


def _matching(parent: Path, names: re.Pattern[str]) -> list[Path]:
    return sorted(each for each in parent.glob("*") if names.fullmatch(each.name))


def _is_abandoned(draft: Path) -> bool:
    with suppress(FileNotFoundError):  # its writer has just finished
        return time.time() - max(path.lstat().st_mtime for path in (draft, *draft.rglob("*"))) > ABANDONED_SECONDS
    return False
