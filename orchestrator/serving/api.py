"""The endpoint's routes, as a FastAPI application that runs with or without Ray."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from orchestrator.serving.access import KeyDigest
from orchestrator.serving.batching import Overloaded
from orchestrator.serving.bodies import FORM, JSON, MULTIPART, Asked, read_request
from orchestrator.serving.messages import (
    ErrorReply,
    ParseReply,
    ParseRequest,
    ScoreReply,
    ScoreRequest,
    TranslateReply,
    TranslateRequest,
)
from orchestrator.serving.replica import Replica, log_failure
from orchestrator.serving.reporting import ABANDONED, CountRequests
from orchestrator.serving.served import languages
from workers.errors import BadInput, WorkFailed

LIBRETRANSLATE_ROUTES = ("/translate", "/languages", "/health")
ROUTES = (*LIBRETRANSLATE_ROUTES, "/parse", "/score", "/models", "/metrics")
ERRORS = {
    400: "A field is wrong or past a limit, or the key is missing",
    403: "The key is wrong",
    503: "It cannot answer now. Retry-After says when to try again",
}


class _OpenToBrowsers(CORSMiddleware):
    """Any page may call LibreTranslate's routes, as its clients expect. None may read the operator's."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope.get("path", "").endswith(LIBRETRANSLATE_ROUTES)
        await (super().__call__ if is_open else self.app)(scope, receive, send)


def build_api(replica: Replica, key: KeyDigest | None) -> FastAPI:
    api = FastAPIOffline(title="Transduce", redoc_url=None, lifespan=lambda _: replica.running())
    api.add_middleware(_OpenToBrowsers, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    api.add_middleware(CountRequests, reporter=replica.reporter, routes=ROUTES)

    @api.exception_handler(HTTPException)
    async def refusal(request: Request, error: HTTPException) -> Response:
        return _error(error.status_code, error.detail, error.headers)

    async def answer(request: Request, kind: type[Asked], work: Callable[[Asked], Awaitable[Any]]) -> Response:
        """No exception leaves here for Ray to log, since its message may quote the user."""
        try:
            return JSONResponse(await work(await read_request(request, kind, key)))
        except HTTPException as error:
            return await refusal(request, error)
        except BadInput as error:
            return _error(400, str(error))
        except Overloaded as error:
            return _unavailable("The queue is full.", error.retry_seconds)
        except ClientDisconnect:
            return _error(ABANDONED, "The client has gone.")
        except WorkFailed as error:
            return _error(500, str(error))
        except Exception as error:
            log_failure("A request failed", error)
            return _error(500, "The request failed. Ray Serve's log says where.")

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
        return _unavailable(problem) if (problem := replica.problem) else JSONResponse({"status": "ok"})

    @api.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        if (exposition := await replica.reporter.read("exposition")) is None:
            return _unavailable("The process that adds up the replicas' metrics does not answer.")
        return Response(exposition, media_type=CONTENT_TYPE_LATEST)

    return api


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def _unavailable(message: str, retry_seconds: int = 10) -> Response:
    return _error(503, message, {"Retry-After": str(retry_seconds)})


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply, "description": ERRORS[status]} for status in statuses}


def _documented(request: type[BaseModel], reply: type[BaseModel]) -> dict[str, Any]:
    """The body is read by hand, to bound its size and take forms too, so FastAPI has to be told of it."""
    content = {kind: {"schema": request.model_json_schema()} for kind in (JSON, FORM, MULTIPART)}
    body = {"requestBody": {"required": True, "content": content}}
    return {"response_model": reply, "responses": _errors(*ERRORS), "openapi_extra": body}
