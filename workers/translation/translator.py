"""Text in, text out, in the order given."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypedDict, Unpack, overload

from model.config import SearchConfig
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.engines.engine import Engine, Found
from workers.engines.length_batches import BATCH_SIZE
from workers.engines.predictor import LoadedModel, Predictor, as_list, check_search, shaped_like
from workers.text.glossary import Glossary
from workers.translation.requests import TextFormat, TextRequest
from workers.translation.results import Translation
from workers.translation.source.planner import Plan, Planner
from workers.translation.source.segments import Segment, encode_line
from workers.translation.source.whole_lines import join_lines, line_parts
from workers.translation.target.assembly import assemble
from workers.translation.target.attempts import Attempts
from workers.translation.target.finished_segments import finish

MAX_SEGMENT_TOKENS = 512
# Texts that are planned while those before them are searched.
WINDOW_TEXTS = 256
# So that the second sample of one seed is not the first of the next.
SEED_STRIDE = 2**32

Part = tuple[Plan, Segment]


class Options(TypedDict, total=False):
    beam: int | None
    alpha: float | None
    temperature: float | None
    seed: int | None
    batch_size: int
    format: TextFormat
    glossary: Mapping[str, str] | None
    prefix: str
    split_sentences: bool
    source: str | None
    target: str | None


class Translator(Predictor):
    def __init__(self, model: LoadedModel, engine: Engine) -> None:
        super().__init__(model)
        self.engine, self.engine_name, self.notice = engine, engine.name, engine.notice

    @cached_property
    def _max_tokens(self) -> int | None:
        positions = self.position_limit
        return None if positions is None else positions - 1 - max(len(self.cue.source), len(self.cue.target))

    @cached_property
    def _planner(self) -> Planner:
        longest = min(self.decode.longest_sentence, self._max_tokens or MAX_SEGMENT_TOKENS)
        return Planner(self.tokenizer, Language.of(self.source), Language.of(self.target), longest)

    @cached_property
    def _attempts(self) -> Attempts:
        return Attempts(self.engine, self.cue, self._planner.forms, Language.of(self.target))

    @overload
    def translate(self, texts: str, **options: Unpack[Options]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, texts: Sequence[str], **options: Unpack[Options]) -> list[str]: ...
    def translate(
        self,
        texts: str | Sequence[str],
        *,
        beam: int | None = None,
        alpha: float | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        batch_size: int = BATCH_SIZE,
        format: TextFormat = "text",
        glossary: Mapping[str, str] | None = None,
        prefix: str = "",
        split_sentences: bool = True,
        source: str | None = None,
        target: str | None = None,
    ) -> str | list[str]:
        """A translation for a string, or a list of them for a list. Doubtful results raise a `UserWarning`."""
        terms = Glossary.of({} if glossary is None else glossary)
        requests = [TextRequest(text, format, prefix, terms, False, split_sentences) for text in as_list(texts)]
        search = self.search_config(beam, alpha, temperature, seed)
        results = self.towards(source, target).translate_requests(requests, search, batch_size=batch_size)
        return shaped_like(texts, results)

    def sentence_ids(self, line: str) -> list[int]:
        return [*encode_line(self.tokenizer, line), self.tokenizer.end_id]

    def target_ids(self, target: str) -> list[int]:
        return [*encode_line(self.tokenizer.for_target, target), self.tokenizer.end_id]

    def _pair_ids(self, number: int, source: str, target: str) -> tuple[list[int], list[int]]:
        return self.sentence_ids(source), self.target_ids(target)

    def translate_requests(
        self, requests: Sequence[TextRequest], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> list[Translation]:
        """For text as people write it. The sentences of many requests are searched together."""
        size = max(WINDOW_TEXTS, batch_size) if self.engine.works_aside else max(1, len(requests))
        windows = (list(map(self.plan, requests[start : start + size])) for start in range(0, len(requests), size))
        return [each for results in self.translate_windows(windows, config, n_best, batch_size) for each in results]

    def translate_plans(
        self, plans: Sequence[Plan], config: SearchConfig, n_best: int, batch_size: int
    ) -> list[Translation]:
        return _assembled(plans, self.search_parts(_parts(plans), config, n_best, batch_size))

    def translate_windows(
        self, windows: Iterable[Sequence[Plan]], config: SearchConfig, n_best: int, batch_size: int
    ) -> Iterator[list[Translation]]:
        """While one window is searched, the one before is finished and the next is asked for."""
        check_search(config, n_best, batch_size)
        plans: Sequence[Plan] | None = None
        waiting: Callable[[], Found] = list

        def finished(found: Found) -> Iterator[list[Translation]]:
            if plans is not None:
                yield _assembled(plans, self._finish(_parts(plans), found, config, n_best, batch_size))

        remaining = iter(windows)
        while True:
            try:
                following = next(remaining)
            except (StopIteration, BadInput) as end:
                yield from finished(waiting())
                if isinstance(end, BadInput):
                    raise
                return
            found, waiting = waiting(), self._start_parts(_parts(following), config, n_best, batch_size)
            yield from finished(found)
            plans = following

    def plan(self, request: TextRequest) -> Plan:
        """It does not use the network, so a server can plan in one thread while it translates in another."""
        return self._planner.plan(request)

    def parts_of(self, text: str) -> list[Part]:
        return _parts([self.plan(TextRequest(text))])

    def search_parts(
        self, parts: Sequence[Part], config: SearchConfig, n_best: int, batch_size: int
    ) -> list[Translation]:
        """`assemble` puts a plan's results together."""
        check_search(config, n_best, batch_size)
        return self._finish(parts, self._start_parts(parts, config, n_best, batch_size)(), config, n_best, batch_size)

    def _start_parts(self, parts: Sequence[Part], *settings: Any) -> Callable[[], Found]:
        return self._start_segments([segment for _, segment in parts if not segment.given], *settings)

    def _start_segments(self, segments: Sequence[Segment], *settings: Any) -> Callable[[], Found]:
        return self._start([each.ids for each in segments], [each.prefix_ids for each in segments], *settings)

    def _finish(
        self, parts: Sequence[Part], found: Found, config: SearchConfig, n_best: int, batch_size: int
    ) -> list[Translation]:
        def again(segments: list[Segment], count: int, banned: Collection[int]) -> Found:
            return self._start_segments(segments, config, count, batch_size, banned)()

        drafts = self._attempts.drafts(parts, found, again, n_best, config.beam)
        return [finish(own, self.tokenizer.unknown_id) for own in drafts]

    def search(
        self, texts: Sequence[str], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> list[Translation]:
        check_search(config, n_best, batch_size)
        longest = min(MAX_SEGMENT_TOKENS, self._max_tokens or MAX_SEGMENT_TOKENS)
        plans = [line_parts(self.tokenizer, text, longest) for text in texts]
        sources = [ids for plan in plans for line in plan for ids in line]
        found = iter(self._start(sources, [[]] * len(sources), config, n_best, batch_size)())
        return [join_lines(self.tokenizer, plan, [[next(found) for _ in line] for line in plan]) for plan in plans]

    def _start(
        self,
        sources: list[list[int]],
        prefixes: list[list[int]],
        config: SearchConfig,
        n_best: int,
        batch_size: int,
        banned: Collection[int] = (),
    ) -> Callable[[], Found]:
        limits = [max(1, max(map(len, pair)) + config.extra_length) for pair in zip(sources, prefixes, strict=True)]
        limits = [min(limit, self._max_tokens or limit) for limit in limits]
        fitting = [ids[:limit] for ids, limit in zip(prefixes, limits, strict=True)] if any(prefixes) else None
        if not sources:
            return list
        if not config.temperature:
            return self.engine.start(sources, limits, config, n_best, batch_size, fitting, banned, self.cue)

        def samples() -> Found:
            """In the order of drawing, so that the first is the same however many there are."""
            seeded = (replace(config, seed=config.seed + number * SEED_STRIDE) for number in range(n_best))
            each = [
                self.engine.search(sources, limits, own, 1, batch_size, fitting, banned, self.cue) for own in seeded
            ]
            return [[sample for [sample] in own] for own in zip(*each, strict=True)]

        return samples


def _parts(plans: Sequence[Plan]) -> list[Part]:
    return [(plan, segment) for plan in plans for segment in plan.segments]


def _assembled(plans: Sequence[Plan], of_parts: list[Translation]) -> list[Translation]:
    translations = iter(of_parts)
    return [assemble(plan, [next(translations) for _ in plan.segments]) for plan in plans]
