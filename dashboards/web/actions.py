"""The commands that a person might run next. The dashboard shows them, and runs none."""

from dashboards.reports.display import command
from dashboards.reports.kind_views import VIEWS
from orchestrator.base.model_names import MODEL_NAME
from orchestrator.kinds.diagnosis import Diagnosis
from orchestrator.tracking.lineage import Standing
from orchestrator.tracking.records import Record


def job_actions(record: Record, cause: Diagnosis | None, versions: list[Standing]) -> dict[str, str]:
    """By what they do."""
    actions = {}
    # A trial is stopped and resumed with its sweep.
    job_id, what = record.job_id, " its sweep" if record.state.sweep else ""
    if record.status == "running":
        actions[f"Stop{what}"] = command("jobs", "stop", job_id)
    elif cause and cause.resume:
        # Without --address: anyone may have written the run's, and `resume` checks it before sending a token there.
        actions[f"Resume{what}"] = command("jobs", "resume", *cause.resume)
    if record.status == "succeeded" and VIEWS[record.kind].has_model:
        # One that was held back has its command beside the reason.
        if not any(each.is_shown_model and (each.is_champion or each.refusal) for each in versions):
            label = "Promote its model" if record.kind == "sweep" else "Promote"
            actions[label] = command("promote", record.run_id, "--name", _name_for(record, versions))
        if record.kind != "sweep":
            actions["Serve"] = command("serve", record.run_id)
    return actions


def _name_for(record: Record, versions: list[Standing]) -> str:
    names = [*(version.name for version in versions), record.state.register_as]
    return next(filter(MODEL_NAME.fullmatch, [*names, record.state.languages.replace(" to ", "-")]), "NAME")
