"""The dashboard. It only reads, keeps nothing but a cache in memory, and serves every asset itself."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from dashboards.web import assets
from dashboards.web.guard import Guard
from dashboards.web.pages import charts, compare_page, models_page, overview, playground, run_page, sweep_page
from dashboards.web.sources import Sources
from dashboards.web.visit import NotFound, Visit, as_away
from orchestrator.base.access import users_key_digest
from orchestrator.base.credentials import without_credentials
from orchestrator.base.processes import LOOPBACK
from workers.base.errors import BadInput, WorkFailed

HEADLINES = {400: "That cannot be shown", 404: "Nothing is here", 503: "This page is waiting"}


def create_app(address: str | None = None, host: str = LOOPBACK) -> FastAPI:
    """`address` is that of the user's Ray, and `host` is where the server will listen."""
    app = FastAPI(openapi_url=None)
    app.state.sources = Sources(address)
    for module in (assets, overview, run_page, sweep_page, compare_page, models_page, playground, charts):
        app.include_router(module.router)
    app.add_api_route("/health", _health)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.middleware("http")(_explaining)
    app.add_middleware(Guard, host=host, key=users_key_digest())
    return app


async def _health() -> dict[str, str]:
    return {"status": "ok"}


async def _explaining(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        return await call_next(request)
    except Exception as error:
        return _explain(request, error)


def _explain(request: Request, error: Exception) -> Response:
    visit, message = Visit(request), without_credentials(str(error))
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        status, message = 400, f"{problem['loc'][-1]}: {problem['msg']}."
    elif isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    elif isinstance(error, NotFound | BadInput | WorkFailed):
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, BadInput) else 503
    elif away := as_away(error):
        status, message = 503, f"{away.headline}. {away.detail}"
        visit.problems[away.headline] = away
    else:
        raise error
    if request.method != "GET":
        return JSONResponse({"error": message}, status)
    shown = "It fills in by itself once its source answers." if visit.problems else message
    return visit.page("error.html", status, headline=HEADLINES.get(status, HEADLINES[400]), message=shown)
