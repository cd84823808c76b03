"""The first page: nodes, the endpoint and jobs."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.pages.curves import curve_chart, headline_keys
from dashboards.visit import Visit, Visiting
from orchestrator.tracking.browsing import JOBS, Page, run_page
from orchestrator.tracking.records import Records

PAGE_SIZE = 20
MAX_CHARTED = 6

Token = Annotated[str, Query(max_length=2000)]

router = APIRouter()


def running_first(visit: Visit, records: Records, among: str, size: int, token: str) -> Page:
    """The first page also has whatever still runs, however long ago it began."""
    page = run_page(records, among, size, token)
    running = run_page(records, among, size, status="running").records if page.older and not token else []
    found = visit.sources.checked(records, list({each.run_id: each for each in [*page.records, *running]}.values()))
    return Page(sorted(found, key=lambda record: record.status != "running"), page.older)


@router.get("/")
def overview(
    visit: Visiting,
    page: Token = "",
    status: Literal["", "running", "succeeded", "failed", "stopped"] = "",
    name: Annotated[str, Query(max_length=200)] = "",
) -> HTMLResponse:
    nodes, deployment = visit.sources.nodes(), visit.sources.deployment()
    shown: dict[str, Any] = {"status": status, "name": name, "is_narrowed": bool(page or status or name)}
    with visit.unless_away():
        if not (records := visit.sources.records()):
            jobs = Page([], None)
        elif status or name:
            jobs = run_page(records, JOBS, PAGE_SIZE, page, status, name)
            jobs = Page(visit.sources.checked(records, jobs.records), jobs.older)
        else:
            jobs = running_first(visit, records, JOBS, PAGE_SIZE, page)
        charted = [record for record in jobs.records if "loss" in record.metrics][:MAX_CHARTED]
        charts = [curve_chart(key, charted, legend=True) for key in ["loss", *headline_keys(charted)]]
        shown |= {"jobs": jobs, "charts": charts if charted else []}
    with visit.unless_away():
        shown["nodes"] = nodes()
        shown["deployment"] = deployment()
    return visit.page("overview.html", **shown)
