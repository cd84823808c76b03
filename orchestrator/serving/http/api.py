"""The endpoint's routes, as a FastAPI application that runs with or without Ray."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from orchestrator.serving.http.bodies import FORM, JSON, MULTIPART, Asked, read_request
from orchestrator.serving.http.origins import OriginGuard
from orchestrator.serving.http.routes import ROUTES, error_reply, unavailable
from orchestrator.serving.http.uploads import Uploads
from orchestrator.serving.replica.batcher import MAX_WAITING_REQUESTS, Overloaded
from orchestrator.serving.replica.messages import (
    ErrorReply,
    ParseReply,
    ParseRequest,
    ScoreReply,
    ScoreRequest,
    TranslateReply,
    TranslateRequest,
)
from orchestrator.serving.replica.reporter import ABANDONED, CountRequests
from orchestrator.serving.replica.responder import Replica, log_failure
from orchestrator.serving.replica.served_models import languages
from orchestrator.serving.settings import EndpointSettings
from workers.base.errors import BadInput, WorkFailed

# Behind Ray's proxy, bodies arrive whole. Where that lacks our front, stalled ones must still leave room for work.
MAX_UPLOADS = 2 * MAX_WAITING_REQUESTS
ERRORS = {
    400: "A field is wrong or past a limit, or the key is missing",
    403: "The key is wrong, or the calling page's origin is not allowed",
    408: "The body did not arrive in time",
    503: "It cannot answer now. Retry-After says when to try again",
}


def build_api(replica: Replica, settings: EndpointSettings) -> FastAPI:
    uploads = Uploads(MAX_UPLOADS)
    api = FastAPIOffline(title="Transduce", redoc_url=None, lifespan=lambda _: replica.running())
    api.add_middleware(OriginGuard, settings=settings)
    api.add_middleware(CountRequests, reporter=replica.reporter, routes=ROUTES)

    @api.exception_handler(HTTPException)
    async def refusal(request: Request, error: HTTPException) -> Response:
        return error_reply(error.status_code, error.detail, error.headers)

    @api.exception_handler(Exception)
    async def failure(request: Request, error: Exception) -> Response:
        return error_reply(500, "The request failed. Ray Serve's log says where.")

    async def answer(request: Request, kind: type[Asked], work: Callable[[Asked], Awaitable[Any]]) -> Response:
        """No exception leaves here for Ray to log, since its message may quote the user."""
        try:
            return JSONResponse(await work(read_request(request, await uploads.body_of(request), kind, settings.keys)))
        except HTTPException as error:
            return await refusal(request, error)
        except BadInput as error:
            return error_reply(400, str(error))
        except Overloaded as error:
            return unavailable("The queue is full.", error.retry_seconds)
        except ClientDisconnect:
            return error_reply(ABANDONED, "The client has gone.")
        except WorkFailed as error:
            return error_reply(500, str(error))
        except Exception as error:
            log_failure("A request failed", error)
            return await failure(request, error)

    @api.post("/translate", **_documented(TranslateRequest, TranslateReply))
    async def translate(request: Request) -> Response:
        return await answer(request, TranslateRequest, replica.translate)

    @api.post("/parse", **_documented(ParseRequest, ParseReply))
    async def parse(request: Request) -> Response:
        return await answer(request, ParseRequest, replica.parse)

    @api.post("/score", **_documented(ScoreRequest, ScoreReply))
    async def score(request: Request) -> Response:
        return await answer(request, ScoreRequest, replica.score)

    # Argos Translate's client asks with a POST.
    @api.post("/languages", include_in_schema=False)
    @api.get("/languages")
    async def language_pairs() -> list[dict[str, Any]]:
        return languages(replica.models)

    @api.get("/models")
    async def models() -> list[dict[str, Any]]:
        return await replica.describe()

    @api.get("/health", responses=_errors(503))
    async def health() -> Response:
        return unavailable(problem) if (problem := replica.problem) else JSONResponse({"status": "ok"})

    @api.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        if (exposition := await replica.reporter.read("exposition")) is None:
            return unavailable("The process that adds up the replicas' metrics does not answer.")
        return Response(exposition, media_type=CONTENT_TYPE_LATEST)

    return api


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply, "description": ERRORS[status]} for status in statuses}


def _documented(request: type[BaseModel], reply: type[BaseModel]) -> dict[str, Any]:
    """The body is read by hand, to bound its size and take forms too, so FastAPI has to be told of it."""
    content = {kind: {"schema": request.model_json_schema()} for kind in (JSON, FORM, MULTIPART)}
    body = {"requestBody": {"required": True, "content": content}}
    return {"response_model": reply, "responses": _errors(*ERRORS), "openapi_extra": body}
