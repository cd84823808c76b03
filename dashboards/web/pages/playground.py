"""Tries the served models. Requests pass through here, so the browser needs neither the endpoint's address nor key."""

import time
from collections.abc import AsyncIterator
from functools import lru_cache
from threading import BoundedSemaphore, Lock
from typing import TYPE_CHECKING, Annotated, Any

import httpx
from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from dashboards.reports.attention_explorer import attention_view, plan_of, sentences_as_read
from dashboards.web.visit import Visit, Visiting
from orchestrator.base.access import users_key
from orchestrator.tracking.model_folders import locate_model
from workers.base.errors import BadInput, WorkFailed
from workers.tasks import TASKS, task_of

if TYPE_CHECKING:
    from workers.translation.translator import Translator

MAX_CHARACTERS = 5000
MAX_BEAM = 16
MAX_ALTERNATIVES = 3
MAX_AT_ONCE = 4
TIMEOUT = httpx.Timeout(60, connect=2)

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


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(max_length=1000)
    text: str = Field(min_length=1, max_length=MAX_CHARACTERS)
    source: str | None = Field(None, max_length=100)
    target: str | None = Field(None, max_length=100)
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] | None = None


@router.get("/playground")
def playground(visit: Visiting) -> HTMLResponse:
    shown: dict[str, Any] = {"max_characters": MAX_CHARACTERS, "max_beam": MAX_BEAM}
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
    task = task_of(model["target"])
    route, target = task.verb, None if task.target else question.target or model["target"]
    fields |= {"model": model["pinned"], "source": question.source or model["source"], "target": target}
    fields |= {"beam": question.beam, "api_key": users_key()}
    body = {name: value for name, value in fields.items() if value is not None}
    try:
        with httpx.Client(timeout=TIMEOUT, trust_env=False, verify=url.startswith("https")) as client:
            started = time.perf_counter()
            reply = client.post(f"{url}/{route}", json=body)
            seconds = time.perf_counter() - started
        content = reply.json()
    except (httpx.HTTPError, ValueError) as error:
        raise WorkFailed(f"The endpoint at {url} is not answering.") from error
    # As in LibreTranslate, a missing key is a 400.
    if reply.status_code == 403 or (reply.status_code == 400 and "api_key" in content.get("error", "")):
        raise WorkFailed("The endpoint wants its key. Run `transduce up` with that key in TRANSDUCE_API_KEY.")
    if reply.is_error:
        raise (BadInput if reply.status_code == 400 else WorkFailed)(content.get("error", "The endpoint failed."))
    return content, seconds


@lru_cache(maxsize=1)
def _translator(pinned: str, weights_sha256: str) -> "Translator":
    located = locate_model(pinned)
    if located.description.weights_sha256 != weights_sha256:
        raise WorkFailed(f"The weights of {pinned} on this machine are not those being served.")
    from workers.tasks.stored_models import open_translator  # PyTorch takes seconds to import

    return open_translator(located.folder, "cpu")
