"""One request for a page: what it could read, and what it must say was away."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from dashboards.reports.html import templates
from dashboards.web.assets import asset_url, unused_style_ids
from dashboards.web.sources import Away, Sources
from orchestrator.tracking import is_mlflow_error
from orchestrator.tracking.records import Record, Records
from workers.base.errors import BadInput

Answer = TypeVar("Answer")

WORK_SECONDS = 0.5


class NotFound(Exception):
    pass


def as_away(error: Exception) -> Away | None:
    """None if the fault is our own."""
    if isinstance(error, Away):
        return error
    # The last two are what a store of artifacts raises.
    if is_mlflow_error(error) or isinstance(error, OSError) or type(error).__module__.startswith("boto"):
        return Away("MLflow could not be read", str(error))
    return None


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.sources: Sources = request.app.state.sources
        self.problems: dict[str, Away] = {}
        self.pending = False

    @contextmanager
    def unless_away(self) -> Iterator[None]:
        """Leaves the block if a source is away, and has the page say so."""
        try:
            yield
        except Exception as error:
            if not (away := as_away(error)):
                raise
            self.problems.setdefault(away.headline, away)

    def job(self, job_id: str) -> tuple[Records, Record]:
        records = self.sources.records()
        if records is None:
            raise NotFound("No job has run yet.")
        try:
            record = records.get(job_id)
        except BadInput as error:
            raise NotFound(str(error)) from error
        if record.status == "running":
            nodes = self.sources.nodes()
            [record] = self.sources.checked(records, [record])
            with self.unless_away():
                nodes()
        return records, record

    def worked_out(self, key: Hashable, compute: Callable[[], Answer], state: Hashable = None) -> Answer | None:
        """If it takes long, the page goes out with the answer for an earlier state, or None, and soon asks again."""
        answer, is_current = self.sources.results.lasting(key, state, compute, WORK_SECONDS)
        self.pending |= not is_current
        return answer

    def url_with(self, **changes: object) -> str:
        """This page with other parameters. An empty value removes one."""
        query = {key: value for key, value in (dict(self.request.query_params) | changes).items() if value}
        return self.request.url.path + (f"?{urlencode(query)}" if query else "")

    def page(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        shared = {"visit": self, "links": self.sources.links(), "asset": asset_url, "taken_ids": unused_style_ids()}
        return HTMLResponse(templates.get_template(template).render(shared | context), status)


Visiting = Annotated[Visit, Depends()]
