"""The registry: versions, the champion, and where each came from."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.web.visit import Visiting
from orchestrator.tracking.lineage import lineage, registered_names
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_pages import runs_by_id

NAMES_PER_PAGE = 6
VERSIONS_PER_NAME = 8
# With one name to itself.
MAX_VERSIONS = 60

router = APIRouter()


@router.get("/models")
def models(visit: Visiting, name: str = "", page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    deployment = visit.sources.deployment()
    shown: dict[str, Any] = {"name": name, "served": []}
    records = None
    with visit.unless_away():
        records = visit.sources.records()
        names = [model for model in (registered_names(records) if records else []) if name in ("", model.name)]
        pages = max(1, math.ceil(len(names) / NAMES_PER_PAGE))
        page, most = min(page, pages), MAX_VERSIONS if name else VERSIONS_PER_NAME
        listed = names[(page - 1) * NAMES_PER_PAGE : page * NAMES_PER_PAGE]
        shown |= {"page": page, "pages": pages, "models": [lineage(records, each, most) for each in listed if records]}
    with visit.unless_away():
        if found := deployment():
            shown["served"] = [model["pinned"] for model in found.models or []]
            unnamed = [model for model in found.models or [] if model["version"] is None and not name]
            shown["unnamed"] = _with_runs(records, unnamed)
    return visit.page("models.html", **shown)


def _with_runs(records: Records | None, models: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A model that is served by run id is pinned as RUN_ID/ARTIFACT. Any other is a folder."""
    references = [model["pinned"].partition("/") for model in models]
    runs = runs_by_id(records, [run_id for run_id, _, _ in references]) if records else {}
    return [
        model | {"run": runs.get(run_id), "artifact": artifact}
        for model, (run_id, _, artifact) in zip(models, references, strict=True)
    ]
