"""Translation: from a sentence to a sentence."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from model.config import BadKey, SearchConfig
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.base.pair import Pair
from workers.corpora.catalogue import CATALOGUE, resolve_data
from workers.corpora.checks.wrong_language import LanguageCheck
from workers.corpora.corpus_config import CleaningRules, ReadOptions
from workers.corpora.reader import holds_both_sides, on_one_line, read_pairs
from workers.engines import ENGINES, open_engine
from workers.metrics.measures import TEXT_MEASURES
from workers.tasks.task import Encoding, Languages, Sampler, Task, Written, as_stored
from workers.textfiles.lines import read_lines
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer

if TYPE_CHECKING:
    from model.kernels.packing import Rows
    from workers.corpora.chunks import Chunk
    from workers.corpora.screen import Screening
    from workers.engines.predictor import LoadedModel, Predictor
    from workers.metrics.scorer import Scorer

# About 40 MB in each process.
REMEMBERED_WORDS = 2**17


class Translating(Task):
    name = "translation"
    refused_keys: ClassVar = {"model.guide": "is only for parsing"}
    measures = TEXT_MEASURES
    engines = ENGINES
    verb, model_noun, outputs_noun = "translate", "translation model", "translations"
    is_reversible = True
    advice = "Try `transduce parse`."

    def check_corpus_name(self, name: str | None, languages: Languages) -> None:
        if name is None:
            raise BadKey("train", f"is missing: give your files there, or one of {', '.join(CATALOGUE)} as data.name")
        if name not in CATALOGUE:
            near = "".join(f" Did you mean {known}?" for known in difflib.get_close_matches(name, CATALOGUE, 1))
            raise BadKey("name", f"{name!r} is not in the catalogue ({', '.join(CATALOGUE)}).{near}")
        offered = CATALOGUE[name].languages
        if len({Language.of(tag).code for tag in languages} & {*offered}) < 2:
            raise BadKey("name", f"{name} has no {'-'.join(languages)} pairs; its languages are {', '.join(offered)}")

    def files(self, arguments: Sequence[str], languages: Languages) -> tuple[Path, ...]:
        return resolve_data(arguments, *languages)

    def formats(self, files: Sequence[Path], options: ReadOptions) -> set[str]:
        named = {options.format or suffix[1:].lower() for suffix in files[0].suffixes[-2:]}
        return named if len(files) == 1 else {"aligned text"}

    def pairs(
        self, files: Sequence[Path], languages: Languages, options: ReadOptions, skipped: Counter[str]
    ) -> Iterator[Pair]:
        return read_pairs(files, *languages, options, skipped)

    def holds_pairs(self, files: Sequence[Path], options: ReadOptions) -> bool:
        return len(files) > 1 or holds_both_sides(files[0], options)

    def bare_references(self, data: Sequence[str], options: ReadOptions, say: Callable[[str], None]) -> list[str]:
        if len(data) == 2:
            say(f"{data[0]} is taken as the source, and {data[1]} as the references.")
        if len(data) != 1 or not (path := Path(data[0])).exists() or holds_both_sides(path, options):
            return []
        if references := list(read_lines(path, options.encoding)):
            return references
        raise BadInput(f"{data[0]} is empty.")

    def language_check(self, languages: Languages) -> LanguageCheck:
        return LanguageCheck(*languages)

    def screening(self, rules: CleaningRules, languages: Languages, held_out: Iterable[Pair]) -> Screening:
        from workers.corpora.screen import Screening

        return Screening(rules, *languages, held_out)

    def learn_tokenizer(
        self, pairs: Iterable[Pair], sample: Sampler, size: int, kind: str, tags: Sequence[str]
    ) -> Tokenizer:
        return Tokenizer.learn(sample(2), size, kind, tags)

    def encoding(self, tokenizer: Tokenizer, by_word: bool = False) -> Encoding:
        return _TextEncoding(tokenizer, by_word)

    def scorer(self, references: Sequence[str], language: str) -> Scorer:
        from workers.metrics.text_scorer import TextScorer

        return TextScorer(references, language)

    def predictor(self, model: LoadedModel, engine: str = "pytorch") -> Predictor:
        from workers.translation.translator import Translator

        return Translator(model, open_engine(engine, model.name, model.members, model.tokenizer, model.threads))

    def written(self, model: Predictor, texts: Sequence[str], search: SearchConfig, tokenized: bool) -> list[Written]:
        from workers.translation.requests import TextRequest
        from workers.translation.translator import Translator

        assert isinstance(model, Translator)
        written = []
        for text, result in zip(texts, model.translate_requests(list(map(TextRequest, texts)), search), strict=True):
            confidence = math.exp(result.candidates[0].log_probability / (result.tokens + 1))
            written.append(Written(text, on_one_line(result.text), None if result.warnings else confidence))
        return written


class _TextEncoding:
    output_size: int | None = None

    def __init__(self, tokenizer: Tokenizer, by_word: bool) -> None:
        self._tokenizer, self._by_word, self._end = tokenizer, by_word, as_stored([tokenizer.end_id])
        self._word = lru_cache(REMEMBERED_WORDS)(lambda word: as_stored(tokenizer.encode(word)))

    def pair_ids(self, source: str, target: str) -> tuple[list[int], list[int]]:
        return self._tokenizer.encode_sentence(source), self._tokenizer.for_target.encode_sentence(target)

    def stored_ids(self, chunk: Chunk) -> list[bytes]:
        return list(map(self._sentence, chunk.sides(), cycle((self._tokenizer, self._tokenizer.for_target))))

    def pointers(self, sources: Rows, targets: Rows) -> None:
        return None

    def _sentence(self, text: str, tokenizer: Tokenizer) -> bytes:
        # An empty word, as between two spaces, and a word with a real space mark do depend on their place.
        if self._by_word and SPACE_MARK not in text and all(words := text.split(" ")):
            return b"".join(map(self._word, words)) + self._end
        return as_stored(tokenizer.encode_sentence(text))
