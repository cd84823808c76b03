"""The commands that a person might run next. The dashboard shows them, and runs none."""

from dashboards.formats import command
from orchestrator.causes import Cause
from orchestrator.tracking.names import MODEL_NAME
from orchestrator.tracking.records import Record


def job_actions(record: Record, cause: Cause | None) -> dict[str, str]:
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
        if not tags.get("registered"):
            label = "Promote its model" if tags["kind"] == "sweep" else "Promote"
            actions[label] = command("promote", record.run_id, "--name", _name_for(record))
        if tags["kind"] != "sweep":
            actions["Serve"] = command("serve", record.run_id)
    return actions


def _name_for(record: Record) -> str:
    names = (record.tags.get("register", ""), record.tags.get("languages", "").replace(" to ", "-"))
    return next(filter(MODEL_NAME.fullmatch, names), "NAME")
