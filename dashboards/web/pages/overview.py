"""The first page: nodes, the endpoint and jobs."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.web.pages.charts import curve_chart, headline_keys
from dashboards.web.visit import Visit, Visiting
from orchestrator.tracking.records import JOBS, Record, Records
from orchestrator.tracking.run_pages import Page, run_page, runs_with_id

PAGE_SIZE = 20
MAX_CHARTED = 6

Token = Annotated[str, Query(max_length=2000)]

router = APIRouter()


def running_first(visit: Visit, records: Records, among: str, size: int, token: str) -> Page:
    """The first page also has whatever still runs, however long ago it began."""
    page = run_page(records, among, size, token)
    running = run_page(records, among, size, status="running").records if page.older and not token else []
    found = visit.sources.checked(records, list({each.run_id: each for each in [*page.records, *running]}.values()))
    own = {record.run_id for record in page.records}
    listed = [record for record in found if record.run_id in own or record.status == "running"]
    return Page(sorted(listed, key=lambda record: record.status != "running"), page.older)


def _matching(visit: Visit, records: Records, token: str, status: str, words: str) -> Page:
    """MLflow calls an interrupted job running, so one of its pages may hold none of those that are wanted."""

    def wanted(found: list[Record]) -> list[Record]:
        return [record for record in visit.sources.checked(records, found) if status in ("", record.status)]

    found = [] if token else wanted(runs_with_id(records, words, PAGE_SIZE))
    while True:
        page = run_page(records, JOBS, PAGE_SIZE, token, status, words)
        found += wanted(page.records)
        if not page.older or len(found) >= PAGE_SIZE:
            return Page(list({record.run_id: record for record in found}.values()), page.older)
        token = page.older


@router.get("/")
def overview(
    visit: Visiting,
    page: Token = "",
    status: Literal["", "running", "succeeded", "failed", "stopped", "interrupted"] = "",
    name: Annotated[str, Query(max_length=200)] = "",
) -> HTMLResponse:
    nodes, deployment = visit.sources.nodes(), visit.sources.deployment()
    shown: dict[str, Any] = {"status": status, "name": name, "is_narrowed": bool(page or status or name)}
    with visit.unless_away():
        if not (records := visit.sources.records()):
            jobs = Page([], None)
        elif status or name:
            jobs = _matching(visit, records, page, status, name.strip())
        else:
            jobs = running_first(visit, records, JOBS, PAGE_SIZE, page)
        charted = [record for record in jobs.records if "loss" in record.metrics][:MAX_CHARTED]
        charts = [curve_chart(key, charted, legend=True) for key in ["loss", *headline_keys(charted)]]
        shown |= {"jobs": jobs, "charts": charts if charted else []}
    with visit.unless_away():
        shown["nodes"] = nodes()
        shown["deployment"] = deployment()
    return visit.page("overview.html", **shown)
