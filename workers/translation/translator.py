"""Text in, text out, in the order given."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TypedDict, Unpack, overload

from model.config import SearchConfig
from model.search.beam import Hypothesis
from workers.base.language import Language
from workers.engines import Engine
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


class Options(TypedDict, total=False):
    beam: int | None
    alpha: float | None
    batch_size: int
    format: TextFormat
    glossary: Mapping[str, str] | None
    prefix: str
    split_sentences: bool
    source: str | None
    target: str | None


class Translator(Predictor):
    sample_pair = ("A small dog runs.", "A small dog runs.")

    def __init__(self, model: LoadedModel, engine: Engine) -> None:
        super().__init__(model)
        self.engine, self.engine_name, self.notice = engine, engine.name, engine.notice

    @cached_property
    def _max_tokens(self) -> int | None:
        positions = self.network.config.position_limit
        return None if positions is None else positions - 1 - max(len(self.cue.source), len(self.cue.target))

    @cached_property
    def _planner(self) -> Planner:
        longest = min(self.decode.longest_sentence, self._max_tokens or MAX_SEGMENT_TOKENS)
        return Planner(self.tokenizer, Language.of(self.source), Language.of(self.target), longest)

    @cached_property
    def _attempts(self) -> Attempts:
        return Attempts(self.network, self.tokenizer, self.cue, self._planner.forms, Language.of(self.target))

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
        search = self.search_config(beam, alpha)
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
        """For text as people write it. The sentences of all the requests are searched together."""
        return self.translate_plans(list(map(self.plan, requests)), config, n_best, batch_size)

    def translate_plans(
        self, plans: Sequence[Plan], config: SearchConfig, n_best: int, batch_size: int
    ) -> list[Translation]:
        segments = [(plan, segment) for plan in plans for segment in plan.segments]
        translations = iter(self.search_parts(segments, config, n_best, batch_size))
        return [assemble(plan, [next(translations) for _ in plan.segments]) for plan in plans]

    def plan(self, request: TextRequest) -> Plan:
        """It does not use the network, so a server can plan in one thread while it translates in another."""
        return self._planner.plan(request)

    def parts_of(self, text: str) -> list[tuple[Plan, Segment]]:
        plan = self.plan(TextRequest(text))
        return [(plan, segment) for segment in plan.segments]

    def search_parts(
        self, parts: Sequence[tuple[Plan, Segment]], config: SearchConfig, n_best: int, batch_size: int
    ) -> list[Translation]:
        """`assemble` puts a plan's results together."""
        check_search(config, n_best, batch_size)

        def search(searched: list[Segment], count: int, banned: Collection[int]) -> list[list[Hypothesis]]:
            sources, prefixes = [segment.ids for segment in searched], [segment.prefix_ids for segment in searched]
            return self._search_ids(sources, prefixes, config, count, batch_size, banned)

        found = self._attempts.drafts(parts, search, n_best, config.beam)
        return [finish(drafts, self.tokenizer.unknown_id) for drafts in found]

    def search(
        self, texts: Sequence[str], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> list[Translation]:
        check_search(config, n_best, batch_size)
        longest = min(MAX_SEGMENT_TOKENS, self._max_tokens or MAX_SEGMENT_TOKENS)
        plans = [line_parts(self.tokenizer, text, longest) for text in texts]
        sources = [ids for plan in plans for line in plan for ids in line]
        found = iter(self._search_ids(sources, [[]] * len(sources), config, n_best, batch_size))
        return [join_lines(self.tokenizer, plan, [[next(found) for _ in line] for line in plan]) for plan in plans]

    def _search_ids(
        self,
        sources: list[list[int]],
        prefixes: list[list[int]],
        config: SearchConfig,
        n_best: int,
        batch_size: int,
        banned: Collection[int] = (),
    ) -> list[list[Hypothesis]]:
        limits = [max(1, max(map(len, pair)) + config.extra_length) for pair in zip(sources, prefixes, strict=True)]
        limits = [min(limit, self._max_tokens or limit) for limit in limits]
        fitting = [ids[:limit] for ids, limit in zip(prefixes, limits, strict=True)] if any(prefixes) else None
        if not sources:
            return []
        return self.engine.search(sources, limits, config, n_best, batch_size, fitting, banned, self.cue)
