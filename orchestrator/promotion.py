"""Makes a run's model, or a sweep's winner, the champion, unless the one in place is clearly better."""

from dataclasses import dataclass

from orchestrator.tracking.names import check_model_name
from orchestrator.tracking.packaging import dev_sentences, model_artifact
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.registry import Registry, artifact_of
from workers.errors import BadInput
from workers.tasks import METRIC_NAMES, task_of


@dataclass(frozen=True)
class Promotion:
    version: str
    run_id: str
    note: str | None


def promote(records: Records, job_id: str, name: str, force: bool = False) -> Promotion:
    check_model_name(name)
    job = records.get(job_id)
    candidate = _winner(records, job) if job.tags["kind"] == "sweep" else job
    model_artifact(candidate)
    registry = Registry(records)
    note = None if force else _challenge(records, registry, candidate, name)
    version = registry.promote(candidate.run_id, name)
    return Promotion(version, candidate.run_id, note)


def check_languages(records: Records, name: str, languages: str | None) -> None:
    """Whoever serves a name expects its language pair to stay."""
    version = Registry(records).champion(name)
    reigning = records.get(version.run_id).tags.get("languages") if version else languages
    if reigning != languages:
        raise BadInput(
            f"{name} translates {reigning}, and this model {languages}. Use another name, or `promote --force`."
        )


def _winner(records: Records, sweep: Record) -> Record:
    if not sweep.tags.get("winner_run_id"):
        raise BadInput(
            f"Sweep {sweep.run_id} has chosen no winner, and its status is {sweep.status}. "
            "Let it finish, or promote one of its trials by that trial's run id."
        )
    return records.get(sweep.tags["winner_run_id"])


def _challenge(records: Records, registry: Registry, candidate: Record, name: str) -> str | None:
    """Raises if the champion holds its place. Otherwise returns what the user should know, if anything."""
    version = registry.champion(name)
    if version is None:
        return None
    label = f"{name}/{version.version}"
    champion = records.get(version.run_id)
    check_languages(records, name, candidate.tags.get("languages"))
    if not champion.tags.get("dev_hash") or champion.tags["dev_hash"] != candidate.tags.get("dev_hash"):
        return f"{label} was scored on another dev set, so the two were not compared."

    from workers.comparison import Outputs, compare_systems  # slow to import, and not always needed
    from workers.significance import LEVEL

    ours, theirs = dev_sentences(records, candidate), dev_sentences(records, champion, artifact_of(version))
    systems = {"champion": [Outputs.of(theirs)], "candidate": [Outputs.of(ours)]}
    language = records.config(candidate.run_id)["data"]["target"]
    metric = task_of(language).headline
    rows = compare_systems(systems, "champion", [sentence.reference for sentence in ours], language, metric)
    row = rows["candidate"]
    scores = f"dev {METRIC_NAMES[metric]} {rows['champion'][metric]:.2f} against {row[metric]:.2f}"
    scores += f", p = {row['test_set_p_value']:.3f}"
    if row["difference"] < 0 and row["test_set_p_value"] < LEVEL:
        raise BadInput(f"{label} is significantly better than this model ({scores}). --force replaces it anyway.")
    return f"It replaces {label} ({scores})." if champion.run_id != candidate.run_id else None
