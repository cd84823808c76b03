"""What one replica does with a checked request. It knows neither HTTP nor Ray."""

import asyncio
import logging
import math
import secrets
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, cast

from orchestrator.serving.replica.batcher import Batcher, FinishedBatch, Overloaded
from orchestrator.serving.replica.board import BatchNews, UnusableModel
from orchestrator.serving.replica.detected_sources import Sources, detections
from orchestrator.serving.replica.language_list import spellings
from orchestrator.serving.replica.messages import (
    MAX_SCORED_TOKENS,
    DetectRequest,
    FileRequest,
    ModelRequest,
    ParseRequest,
    ScoreRequest,
    TranslateRequest,
)
from orchestrator.serving.replica.operations import SAMPLE, DocumentSearch, Prove, Score, Search
from orchestrator.serving.replica.replies import (
    assembled,
    file_reply,
    parse_reply,
    translation_plans,
    translation_reply,
)
from orchestrator.serving.replica.reporter import AskBoard, Reporter
from orchestrator.serving.replica.served_models import ServedModel, choose, open_directions, serving
from orchestrator.serving.replica.shelf import TranslatedFile
from orchestrator.serving.replica.uploaded_documents import open_upload, translated_name
from workers.base.errors import BadInput, WorkFailed
from workers.tasks import PARSING, TRANSLATION, Task
from workers.text.detection import Guess, identifier, prose_of
from workers.translation.source.planner import Plan

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor
    from workers.parsing.parser import Parser
    from workers.translation.translator import Translator

# In input tokens times the beam.
CPU_BATCH_COST, GPU_BATCH_COST = 4096, 16_384
# A model that has translated nothing for this long is given the sample again.
PROOF_SECONDS = 60
STUCK_SECONDS = 600
# Splitting so little text takes less time than handing it to a thread.
SMALL_CHARACTERS = 300
MAX_DOCUMENTS = 4
FILE_RETRY_SECONDS = 30
SHELF_AWAY = "The process that holds translated files does not answer."

logger = logging.getLogger("ray.serve")


def log_failure(what: str, error: BaseException) -> None:
    """Without the error's message, which may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s: %s, raised at\n%s", what, type(error).__name__, frames)


class Replica:
    def __init__(
        self, opened: Mapping[ServedModel, "Predictor"], ask_board: AskBoard, batch_cost: int = CPU_BATCH_COST
    ) -> None:
        self._opened, self.models = opened, list(opened)
        for model in self.models:
            try:
                Prove(model, opened[model]).run([SAMPLE])
            except Exception as error:
                message = f"{model.pinned} failed on a sample sentence: {error}"
                raise UnusableModel(message, model.pinned, isinstance(error, WorkFailed)) from error
        self._answered_at = dict.fromkeys(self.models, time.monotonic())
        self._broken: set[ServedModel] = set()
        # Few, since they compete with the model's thread for the interpreter.
        self._text_threads, self._set_aside = ThreadPoolExecutor(2, "text"), 0
        # Its own, so that no text waits while a file is parsed.
        self._document_thread, self._documents = ThreadPoolExecutor(1, "document"), 0
        if serving(TRANSLATION, self.models):
            identifier()  # or the first request would wait for it
        batcher = self._batcher = Batcher(batch_cost, self._note_batch)
        self.reporter = Reporter(
            ask_board,
            [model.pinned for model in self.models],
            lambda: (batcher.waiting_requests, batcher.waiting_tokens),
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [asyncio.create_task(chore) for chore in (self.reporter.keep_posting(), self._keep_proving())]
        yield
        for chore in chores:
            chore.cancel()
        await self.reporter.post(leaving=True)

    @property
    def problem(self) -> str | None:
        """Why this replica cannot answer."""
        if self._batcher.busy_seconds > STUCK_SECONDS:
            return f"A batch has been running for more than {STUCK_SECONDS} s."
        broken = ", ".join(model.pinned for model in self.models if model in self._broken)
        return f"{broken} no longer answers a sample sentence." if broken else None

    async def describe(self) -> list[dict[str, Any]]:
        unknown = dict.fromkeys(["requests", "batches", "replicas", "follows", "failed_swap"])
        shared = await self.reporter.read("describe", [model.pinned for model in self.models])
        return [
            model.as_json() | {"engine": opened.engine_name, "notice": opened.notice} | unknown | news
            for (model, opened), news in zip(self._opened.items(), shared or [{}] * len(self.models), strict=True)
        ]

    async def detect(self, asked: DetectRequest) -> list[dict[str, Any]]:
        self._batcher.check_room(on_their_way=self._set_aside)
        served = list(spellings(self.models).values())
        guesses = await self._aside(lambda: detections(" ".join(map(prose_of, asked.texts)), served))
        return [guess._asdict() for guess in guesses]

    async def translate(self, asked: TranslateRequest) -> dict[str, Any]:
        is_small = sum(map(len, asked.texts)) + len(asked.prefix) <= SMALL_CHARACTERS and not asked.glossary
        run: Callable[..., Any] = _at_once if is_small else self._aside
        detected: Guess | None = None
        if asked.is_auto:
            self._batcher.check_room(on_their_way=self._set_aside)
            detected = await run(self._source_of, asked)
        translator: Translator
        model, translator = self._chosen(TRANSLATION, asked, asked.target, detected)
        search = translator.search_config(asked.beam, asked.alpha)
        # A wider beam could change the translation itself, so the alternatives come from this one.
        n_best = 1 if asked.format == "html" else min(1 + asked.alternatives, search.beam)
        plans = await run(translation_plans, asked, translator)
        translations = await self._queue(Search(model, translator, search, n_best), *_segments(plans))
        return await run(translation_reply, asked, model, detected, plans, translations)

    async def translate_file(self, asked: FileRequest) -> tuple[str, dict[str, Any]]:
        """The key under which the result waits, and the rest of the reply."""
        if self._documents >= MAX_DOCUMENTS:
            raise Overloaded(FILE_RETRY_SECONDS, f"A replica translates {MAX_DOCUMENTS} files at a time.")
        self._batcher.check_room(on_their_way=self._set_aside)
        self._documents += 1
        try:
            await self._shelve("has_room", len(asked.file.content))
            file, reply = await self._translated(asked)
        finally:
            self._documents -= 1
        key = secrets.token_hex(24) + PurePosixPath(asked.file.name).suffix.lower()
        await self._shelve("keep_file", key, file)
        return key, reply

    async def _translated(self, asked: FileRequest) -> tuple[TranslatedFile, dict[str, Any]]:
        aside: Callable[..., Any] = partial(asyncio.get_running_loop().run_in_executor, self._document_thread)
        document, model, direction, detected = await aside(open_upload, asked, self.models)
        translator = cast("Translator", self._opened[model].towards(*direction))
        plans = await aside(lambda: list(map(translator.plan, document.requests)))
        search = DocumentSearch(model, translator, translator.decode, 1)
        parts = await self._answers(model, self._batcher.submit_patiently(search, *_segments(plans)))
        content, warnings = await aside(lambda: document.write(assembled(plans, parts)))
        name = translated_name(asked.file.name, direction.target)
        return TranslatedFile(name, content), file_reply(model, detected, warnings)

    async def _shelve(self, method: str, *arguments: Any) -> None:
        if (has_room := await self.reporter.ask(method, *arguments)) is None:
            raise Overloaded(FILE_RETRY_SECONDS, SHELF_AWAY)
        if not has_room:
            raise Overloaded(FILE_RETRY_SECONDS, "Too many translated files are waiting to be downloaded.")

    async def parse(self, asked: ParseRequest) -> dict[str, Any]:
        parser: Parser
        model, parser = self._chosen(PARSING, asked, None)
        search = parser.search_config(asked.beam, asked.alpha)
        plans = await self._aside(lambda: [parser.plan(text, asked.tokenized) for text in asked.texts])
        parts = [part for plan in plans for part in plan.parts]
        operation = Search(model, parser, search, min(1 + asked.alternatives, search.beam))
        results = await self._queue(operation, parts, [len(part.ids) for part in parts])
        return await self._aside(parse_reply, asked, model, plans, results)

    async def score(self, asked: ScoreRequest) -> dict[str, Any]:
        translator: Translator
        model, translator = self._chosen(TRANSLATION, asked, asked.target)
        pairs = list(zip(asked.texts, asked.translations, strict=True))
        lengths = await self._aside(
            lambda: [(len(translator.sentence_ids(s)), len(translator.target_ids(t))) for s, t in pairs]
        )
        limit = min(MAX_SCORED_TOKENS, translator.position_limit or MAX_SCORED_TOKENS)
        for number, sides in enumerate(lengths, 1):
            if max(sides) > limit:
                raise BadInput(f"A side of pair {number} has {max(sides)} tokens, and the limit is {limit}.")
        scores = await self._queue(Score(model, translator), pairs, list(map(sum, lengths)))
        return {"log_probability": asked.shaped(scores), "model": model.pinned}

    def _source_of(self, asked: TranslateRequest) -> Guess:
        directions = open_directions(self.models, asked.target, asked.model)
        items = [prose_of(text, asked.format == "html") for text in asked.texts]
        return Sources.of(directions, self.models).of_items(items)

    def _chosen(
        self, task: Task, asked: ModelRequest, target: str | None, detected: Guess | None = None
    ) -> tuple[ServedModel, Any]:
        """One of the route's own task, with its predictor."""
        source = detected.language if detected else asked.source
        model, direction = choose(self.models, source, target, asked.model, task)
        self._batcher.check_room(on_their_way=self._set_aside)  # before any work is spent on the texts
        return model, self._opened[model].towards(*direction)

    async def _aside(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Off the event loop. Work that has not begun is dropped if its request is abandoned."""
        self._set_aside += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._text_threads, work, *arguments)
        finally:
            self._set_aside -= 1

    async def _queue(self, operation: Search | Score, items: list[Any], tokens: list[int]) -> list[Any]:
        self._batcher.check_room(sum(tokens) * operation.weight)
        return await self._answers(operation.model, self._batcher.submit(operation, items, tokens))

    async def _answers(self, model: ServedModel, submitted: Awaitable[list[Any]]) -> list[Any]:
        try:
            return await submitted
        except Exception as error:
            log_failure(f"{model.pinned} failed on a request", error)
            self._answered_at[model] = -math.inf
            raise WorkFailed("The model failed on this request. Ray Serve's log says where.") from None

    def _note_batch(self, batch: FinishedBatch) -> None:
        operation = batch.operation
        if isinstance(operation, Search | Score):
            generated = sum(result.tokens for result in batch.results) if isinstance(operation, Search) else 0
            if generated:
                self._answered_at[operation.model] = time.monotonic()
                self._broken.discard(operation.model)
            self.reporter.note_batch(
                BatchNews(
                    operation.model.pinned, len(batch.results), batch.tokens, generated, batch.seconds, batch.waits
                )
            )

    async def _keep_proving(self) -> None:
        """Tells a bad request from a broken model, and finds one that broke while idle."""
        while True:
            await asyncio.sleep(0.5)
            for model in [model for model, at in self._answered_at.items() if time.monotonic() - at > PROOF_SECONDS]:
                try:
                    await self._batcher.submit(Prove(model, self._opened[model]), [SAMPLE], [1])
                except Exception as error:
                    if model not in self._broken:
                        log_failure(f"{model.pinned} failed on the sample sentence", error)
                    self._broken.add(model)
                else:
                    self._answered_at[model] = time.monotonic()
                    self._broken.discard(model)


def _segments(plans: list[Plan]) -> tuple[list[Any], list[int]]:
    """With their lengths in tokens."""
    segments = [(plan, segment) for plan in plans for segment in plan.segments]
    return segments, [len(segment.ids) + len(segment.prefix_ids) + 1 for _, segment in segments]


async def _at_once(work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments)
