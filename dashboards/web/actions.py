"""The commands that a person might run next. The dashboard shows them, and runs none."""

from dashboards.reports.display import command
from orchestrator.client.causes import Cause
from orchestrator.spec.model_names import MODEL_NAME
from orchestrator.tracking.lineage import Standing
from orchestrator.tracking.records import Record


def job_actions(record: Record, cause: Cause | None, versions: list[Standing]) -> dict[str, str]:
    """By what they do."""
    tags, actions = record.tags, {}
    # A trial is stopped and resumed with its sweep.
    job_id, what = (tags["sweep"], " its sweep") if "sweep" in tags else (record.run_id, "")
    if record.status == "running":
        actions[f"Stop{what}"] = command("jobs", "stop", job_id)
    elif cause and cause.resume:
        # Without --address: anyone may have written the run's, and `resume` checks it before sending a token there.
        actions[f"Resume{what}"] = command("jobs", "resume", *cause.resume)
    if record.status == "succeeded":
        # One that was held back has its command beside the reason.
        if not any(each.is_shown_model and (each.is_champion or each.refusal) for each in versions):
            label = "Promote its model" if tags["kind"] == "sweep" else "Promote"
            actions[label] = command("promote", record.run_id, "--name", _name_for(record, versions))
        if tags["kind"] != "sweep":
            actions["Serve"] = command("serve", record.run_id)
    return actions


def _name_for(record: Record, versions: list[Standing]) -> str:
    names = [*(version.name for version in versions), record.tags.get("register", "")]
    return next(filter(MODEL_NAME.fullmatch, [*names, record.tags.get("languages", "").replace(" to ", "-")]), "NAME")
