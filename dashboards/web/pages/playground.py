"""Tries the served models. Requests pass through here, so the browser needs neither the endpoint's address nor key."""

import base64
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import lru_cache
from json import JSONDecodeError
from threading import BoundedSemaphore, Lock
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote

import httpx
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from dashboards.reports.attention_explorer import attention_view, plan_of, sentences_as_read
from dashboards.web.guard import FILE_PATH
from dashboards.web.visit import Visit, Visiting
from orchestrator.base.access import users_key
from orchestrator.serving.http.routes import DOWNLOAD_ROUTE, FILE_ROUTE
from orchestrator.serving.replica.messages import MAX_FILE_BYTES
from orchestrator.tracking.model_folders import locate_model
from workers.base.errors import BadInput, WorkFailed
from workers.documents.kinds import SUFFIXES
from workers.tasks import TASKS, task_of

if TYPE_CHECKING:
    from workers.translation.translator import Translator

MAX_CHARACTERS = 5000
MAX_BEAM = 16
MAX_ALTERNATIVES = 3
MAX_AT_ONCE = 4
TIMEOUT = httpx.Timeout(60, connect=2)
FILE_TIMEOUT = httpx.Timeout(30 * 60, connect=2)

router = APIRouter()
_one_at_a_time = Lock()
_turns = BoundedSemaphore(MAX_AT_ONCE)


async def _turn() -> AsyncIterator[None]:
    """Each question holds a thread, and the pages need those too."""
    if not _turns.acquire(blocking=False):
        raise WorkFailed(f"The playground answers {MAX_AT_ONCE} questions at a time. Try again in a moment.")
    try:
        yield
    finally:
        _turns.release()


class Choice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(max_length=1000)
    source: str | None = Field(None, max_length=100)
    target: str | None = Field(None, max_length=100)


class FileQuestion(Choice):
    name: str = Field(min_length=1, max_length=1000)


class Question(Choice):
    text: str = Field(min_length=1, max_length=MAX_CHARACTERS)
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] | None = None


@router.get("/playground")
def playground(visit: Visiting) -> HTMLResponse:
    shown: dict[str, Any] = {"max_characters": MAX_CHARACTERS, "max_beam": MAX_BEAM}
    shown |= {"max_file_bytes": MAX_FILE_BYTES, "suffixes": list(SUFFIXES)}
    with visit.unless_away():
        deployment = shown["deployment"] = visit.sources.deployment()()
        served = {task_of(model["target"]) for model in (deployment and deployment.models) or []}
        shown["verbs"] = [task.verb for task in TASKS if task in served]
    return visit.page("playground.html", **shown)


@router.post("/playground/translate", dependencies=[Depends(_turn)])
def translate(visit: Visiting, question: Question) -> JSONResponse:
    url, model = _served(visit, question.model)
    alternatives = MAX_ALTERNATIVES if question.beam is None else min(MAX_ALTERNATIVES, question.beam - 1)
    by_route: dict[str, dict[str, Any]] = {
        "translate": {"alternatives": alternatives, "scores": True},
        "parse": {"format": "json"},
    }
    wanted = by_route[task_of(model["target"]).verb]
    reply, seconds = _ask(url, model, question, q=question.text, **wanted)
    return JSONResponse(reply | {"milliseconds": 1000 * seconds})


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post(FILE_PATH, dependencies=[Depends(_turn)])
def translate_file(
    visit: Visiting, question: Annotated[FileQuestion, Query()], content: Annotated[bytes, Depends(_body)]
) -> JSONResponse:
    """The result goes back inside JSON, so that no user's file is ever a page of this origin."""
    url, model = _served(visit, question.model)
    with _client(url, FILE_TIMEOUT) as client:
        started = time.perf_counter()
        sent = client.post(FILE_ROUTE, data=_fields(model, question), files={"file": (question.name, content)})
        reply = _checked(sent).json()
        saved = _checked(client.get(f"{DOWNLOAD_ROUTE}/{reply.pop('translatedFileUrl').rpartition('/')[2]}"))
    name = unquote(saved.headers["content-disposition"].partition("filename*=UTF-8''")[2])
    file = {"name": name, "content": base64.b64encode(saved.content).decode()}
    return JSONResponse(reply | {"file": file, "milliseconds": 1000 * (time.perf_counter() - started)})


@router.post("/playground/attention", dependencies=[Depends(_turn)])
def attention(visit: Visiting, question: Question) -> JSONResponse:
    """The endpoint translates, and the same weights are run here on its words: its engines keep no attention."""
    url, model = _served(visit, question.model)
    with _one_at_a_time:
        translator = _translator(model["pinned"], model["weights_sha256"]).towards(question.source, question.target)
    sentences = sentences_as_read(plan_of(translator, question.text))
    reply, _ = _ask(url, model, question, q=sentences, split_sentences=False)
    if reply["model"] != model["pinned"]:
        raise WorkFailed(f"The endpoint has moved on to {reply['model']}. Translate again.")
    with _one_at_a_time:
        return JSONResponse(attention_view(translator, sentences, reply["translatedText"]))


def _served(visit: Visit, name: str) -> tuple[str, dict[str, Any]]:
    """Only what the endpoint lists can be asked for, so a request cannot have any other folder loaded."""
    deployment = visit.sources.deployment()()
    if deployment is None or deployment.models is None:
        raise WorkFailed("The endpoint is not answering." if deployment else "Nothing is being served.")
    for model in deployment.models:
        if model["pinned"] == name:
            return deployment.url, model
    raise BadInput("That model is not being served any more. Choose another.")


def _ask(url: str, model: dict[str, Any], question: Question, **fields: Any) -> tuple[dict[str, Any], float]:
    """The reply, and the seconds that it took."""
    body = _fields(model, question, beam=question.beam, **fields)
    with _client(url, TIMEOUT) as client:
        started = time.perf_counter()
        reply = client.post(f"/{task_of(model['target']).verb}", json=body)
        seconds = time.perf_counter() - started
        return _checked(reply).json(), seconds


def _fields(model: dict[str, Any], choice: Choice, **fields: Any) -> dict[str, Any]:
    target = None if task_of(model["target"]).target else choice.target or model["target"]
    fields |= {"model": model["pinned"], "source": choice.source or model["source"], "target": target}
    return {name: value for name, value in (fields | {"api_key": users_key()}).items() if value is not None}


@contextmanager
def _client(url: str, timeout: httpx.Timeout) -> Iterator[httpx.Client]:
    try:
        with httpx.Client(base_url=url, timeout=timeout, trust_env=False, verify=url.startswith("https")) as client:
            yield client
    except (httpx.HTTPError, JSONDecodeError, UnicodeDecodeError) as error:
        raise WorkFailed(f"The endpoint at {url} is not answering.") from error


def _checked(reply: httpx.Response) -> httpx.Response:
    if not reply.is_error:
        return reply
    error = reply.json().get("error", "The endpoint failed.")
    # As in LibreTranslate, a missing key is a 400.
    if reply.status_code == 403 or (reply.status_code == 400 and "api_key" in error):
        raise WorkFailed("The endpoint wants its key. Run `transduce up` with that key in TRANSDUCE_API_KEY.")
    raise (BadInput if reply.status_code == 400 else WorkFailed)(error)


@lru_cache(maxsize=1)
def _translator(pinned: str, weights_sha256: str) -> "Translator":
    located = locate_model(pinned)
    if located.description.weights_sha256 != weights_sha256:
        raise WorkFailed(f"The weights of {pinned} on this machine are not those being served.")
    from workers.tasks.stored_models import open_translator  # PyTorch takes seconds to import

    return open_translator(located.folder, "cpu")
