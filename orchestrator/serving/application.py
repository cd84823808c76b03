"""The Ray Serve application: HTTP in, batches of texts to the models."""

import asyncio
import logging
import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from ray import serve

from model.config import SearchConfig
from orchestrator.serving.messages import MAX_BODY_BYTES, ErrorReply, TranslateReply, TranslateRequest, first_problem
from orchestrator.serving.served import ServedModel, choose
from workers.errors import BadInput

MAX_BATCH_REQUESTS = 64
BATCH_WAIT_SECONDS = 0.005
MAX_THREADS = 4
FORM = "application/x-www-form-urlencoded"

logger = logging.getLogger("ray.serve")
api = FastAPI(title="Transduce", redoc_url=None)


@dataclass(frozen=True)
class _Work:
    model: ServedModel
    search: SearchConfig
    texts: list[str]


async def _read(request: Request) -> TranslateRequest:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise BadInput(f"The body is larger than {MAX_BODY_BYTES} bytes.")
    try:
        # `curl -d '{...}'` labels JSON as a form.
        if request.headers.get("content-type", "").startswith(FORM) and not body.lstrip().startswith(b"{"):
            return TranslateRequest.model_validate(
                dict(parse_qsl(body.decode(), keep_blank_values=True, errors="strict"))
            )
        return TranslateRequest.model_validate_json(body, strict=True)
    except UnicodeDecodeError as error:
        raise BadInput("The form is not in UTF-8.") from error
    except ValidationError as error:
        raise BadInput(first_problem(error.errors())) from error


@serve.deployment(
    # No CPU is reserved, so that serving never keeps a training job waiting.
    ray_actor_options={"num_cpus": 0},
    # A new version starts beside the old one, which serves until it is ready.
    max_surge_percent=100,
    max_ongoing_requests=2 * MAX_BATCH_REQUESTS,
    max_queued_requests=8 * MAX_BATCH_REQUESTS,
    graceful_shutdown_wait_loop_s=0.5,
    logging_config={"enable_access_log": False},
)
@serve.ingress(api)
class Endpoint:
    def __init__(self, folders: list[tuple[ServedModel, str]]) -> None:
        import torch

        import workers

        # Ray gives an actor without CPUs one thread. Half the machine leaves the rest to training.
        torch.set_num_threads(max(1, min(MAX_THREADS, (os.cpu_count() or 1) // 2)))
        self._translators = {model: workers.load(folder) for model, folder in folders}
        self._counts = {model: {"requests": 0, "batches": 0} for model in self._translators}
        for translator in self._translators.values():
            translator.search(["A test."], translator.decode)  # a model that cannot answer never takes traffic

    @api.post(
        "/translate",
        response_model=TranslateReply,
        responses={400: {"model": ErrorReply}},
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {
                    kind: {"schema": TranslateRequest.model_json_schema()} for kind in ("application/json", FORM)
                },
            }
        },
    )
    async def translate(self, request: Request) -> Any:
        # All checking comes before the queue, where one bad request would fail its neighbours.
        try:
            asked = await _read(request)
            model = choose(list(self._translators), asked.source, asked.target, asked.model)
            search = self._translators[model].search_config(asked.beam, asked.alpha)
        except BadInput as error:
            return JSONResponse({"error": str(error)}, status_code=400)
        results = await self._translate_batch(_Work(model, search, asked.texts))
        if results is None:
            return JSONResponse({"error": "The model failed. Ray Serve's log has the cause."}, status_code=500)
        if isinstance(asked.q, str):
            return TranslateReply(translatedText=results[0].text, warnings=results[0].warnings, model=model.pinned)
        texts, warnings = [result.text for result in results], [result.warnings for result in results]
        return TranslateReply(translatedText=texts, warnings=warnings, model=model.pinned)

    @api.get("/languages")
    async def languages(self) -> list[dict[str, Any]]:
        targets: dict[str, set[str]] = {}
        for model in self._translators:
            targets.setdefault(model.source, set()).add(model.target)
            targets.setdefault(model.target, set())
        return [{"code": code, "name": code, "targets": sorted(codes)} for code, codes in targets.items()]

    @api.get("/models")
    async def models(self) -> list[dict[str, Any]]:
        return [asdict(model) | counts for model, counts in self._counts.items()]

    @api.get("/health")
    async def health(self) -> dict[str, str]:
        return {"status": "ok"}

    @serve.batch(max_batch_size=MAX_BATCH_REQUESTS, batch_wait_timeout_s=BATCH_WAIT_SECONDS)
    async def _translate_batch(self, batch: list[_Work]) -> list[Any]:
        return await asyncio.to_thread(self._search, batch)

    def _search(self, batch: list[_Work]) -> list[Any]:
        """Requests with the same model and settings are searched together. One that failed gets None."""
        groups = defaultdict(list)
        for index, work in enumerate(batch):
            groups[work.model, work.search].append(index)
        replies: list[Any] = [None] * len(batch)
        for (model, search), indices in groups.items():
            try:
                found = iter(self._translators[model].search([t for i in indices for t in batch[i].texts], search))
            except Exception:
                logger.exception("Model %s failed on a batch", model.pinned)
                continue
            for index in indices:
                replies[index] = [next(found) for _ in batch[index].texts]
            self._counts[model]["requests"] += len(indices)
            self._counts[model]["batches"] += 1
        return replies
