"""The endpoint's routes, as a FastAPI application that runs with or without Ray."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from orchestrator.serving.http.bodies import FORM, JSON, MULTIPART, Asked, read_request
from orchestrator.serving.http.downloads import MEDIA_TYPE, attachment, download_url
from orchestrator.serving.http.origins import OriginGuard
from orchestrator.serving.http.routes import DOWNLOAD_ROUTE, FILE_ROUTE, error_reply, route_of, unavailable
from orchestrator.serving.http.self_description import frontend_settings, specification
from orchestrator.serving.http.uploads import Uploads, brings_file
from orchestrator.serving.replica.batcher import MAX_WAITING_REQUESTS, Overloaded
from orchestrator.serving.replica.language_list import languages
from orchestrator.serving.replica.messages import (
    DetectedLanguage,
    DetectRequest,
    ErrorReply,
    FileReply,
    FileRequest,
    ParseReply,
    ParseRequest,
    ScoreReply,
    ScoreRequest,
    TranslateReply,
    TranslateRequest,
)
from orchestrator.serving.replica.reporter import ABANDONED, CountRequests
from orchestrator.serving.replica.responder import SHELF_AWAY, Replica, log_failure
from orchestrator.serving.settings import EndpointSettings
from workers.base.errors import BadInput, WorkFailed

# Behind Ray's proxy, bodies arrive whole. Where that lacks our front, stalled ones must still leave room for work.
MAX_UPLOADS = 2 * MAX_WAITING_REQUESTS
ERRORS = {
    400: "A field is wrong or past a limit, or the key is missing",
    403: "The key is wrong, or the calling page's origin is not allowed",
    404: "No file has this name, or it has expired",
    408: "The body did not arrive in time",
    503: "It cannot answer now. Retry-After says when to try again",
}


def build_api(replica: Replica, settings: EndpointSettings) -> FastAPI:
    uploads = Uploads(MAX_UPLOADS)
    api = FastAPIOffline(title="Transduce", redoc_url=None, lifespan=lambda _: replica.running())
    api.add_middleware(OriginGuard, settings=settings)
    api.add_middleware(CountRequests, reporter=replica.reporter, route_of=route_of)

    @api.exception_handler(HTTPException)
    async def refusal(request: Request, error: HTTPException) -> Response:
        return error_reply(error.status_code, error.detail, error.headers)

    @api.exception_handler(Exception)
    async def failure(request: Request, error: Exception) -> Response:
        return error_reply(500, "The request failed. Ray Serve's log says where.")

    async def answer(request: Request, kind: type[Asked], work: Callable[[Asked], Awaitable[Any]]) -> Response:
        """No exception leaves here for Ray to log, since its message may quote the user."""
        try:
            read = partial(read_request, request, await uploads.body_of(request), kind, settings.keys)
            return JSONResponse(await work(await asyncio.to_thread(read) if brings_file(request) else read()))
        except HTTPException as error:
            return await refusal(request, error)
        except BadInput as error:
            return error_reply(400, str(error))
        except Overloaded as error:
            return unavailable(str(error), error.retry_seconds)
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

    @api.post("/detect", **_documented(DetectRequest, list[DetectedLanguage]))
    async def detect(request: Request) -> Response:
        return await answer(request, DetectRequest, replica.detect)

    @api.post(FILE_ROUTE, **_documented(FileRequest, FileReply, (MULTIPART,)))
    async def translate_file(request: Request) -> Response:
        async def work(asked: FileRequest) -> dict[str, Any]:
            key, reply = await replica.translate_file(asked)
            return {"translatedFileUrl": download_url(request, key)} | reply

        return await answer(request, FileRequest, work)

    saved = _errors(404, 503)
    saved[200] = {"content": {MEDIA_TYPE: {}}}

    @api.get(DOWNLOAD_ROUTE + "/{name}", response_class=Response, responses=saved)
    async def download_file(name: str) -> Response:
        if (file := await replica.reporter.ask("find_file", name)) is None:
            return unavailable(SHELF_AWAY)
        return attachment(file) if file else error_reply(404, f"{ERRORS[404]}.")

    @api.post("/parse", **_documented(ParseRequest, ParseReply))
    async def parse(request: Request) -> Response:
        return await answer(request, ParseRequest, replica.parse)

    @api.post("/score", **_documented(ScoreRequest, ScoreReply))
    async def score(request: Request) -> Response:
        return await answer(request, ScoreRequest, replica.score)

    @cache
    def language_list() -> bytes:
        return bytes(JSONResponse(languages(replica.models)).body)

    # Argos Translate's client asks with a POST. It is no coroutine, since listing 200 languages takes a while.
    @api.post("/languages", include_in_schema=False)
    @api.get("/languages", response_model=list[dict[str, Any]])
    def language_pairs() -> Response:
        return Response(language_list(), media_type=JSON)

    @api.get("/frontend/settings")
    async def client_settings() -> dict[str, Any]:
        return frontend_settings(replica.models, bool(settings.keys))

    @api.get("/spec")
    async def spec() -> dict[str, Any]:
        return specification(api.openapi())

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


def _documented(
    request: type[BaseModel], reply: Any, kinds: tuple[str, ...] = (JSON, FORM, MULTIPART)
) -> dict[str, Any]:
    """The body is read by hand, to bound its size and take forms too, so FastAPI has to be told of it."""
    content = {kind: {"schema": request.model_json_schema()} for kind in kinds}
    body = {"requestBody": {"required": True, "content": content}}
    return {"response_model": reply, "responses": _errors(400, 403, 408, 503), "openapi_extra": body}
