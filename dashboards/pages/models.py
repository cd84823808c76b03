"""The registry: versions, the champion, and where each came from."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.visit import Visiting
from orchestrator.tracking.lineage import lineage, registered_names

NAMES_PER_PAGE = 6
VERSIONS_PER_NAME = 8
# With one name to itself.
MAX_VERSIONS = 60

router = APIRouter()


@router.get("/models")
def models(visit: Visiting, name: str = "", page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    deployment = visit.sources.deployment()
    shown: dict[str, Any] = {"name": name, "served": []}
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
    return visit.page("models.html", **shown)
