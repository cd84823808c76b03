"""Text in, trees out: one for each text, over exactly its words."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import torch

from model.config import SearchConfig
from model.kernels.packing import Rows
from model.kernels.prepacked import prepacked
from model.search.beam import Symbols, beam_search
from model.search.hypotheses import Hypothesis
from model.search.tree_constraints import TreeDecoder
from model.search.tree_symbols import pointers_of
from model.transformer import Transformer
from workers.base.errors import BadInput, Diverged
from workers.base.language import Language
from workers.engines.engine import DIVERGED
from workers.engines.length_batches import BATCH_SIZE, batches
from workers.engines.predictor import LoadedModel, Predictor, as_list, check_search, shaped_like
from workers.parsing.parses import LIMIT_WARNING, SPLIT_WARNING, Parse, ParsePlan, Part, ScoredTree, assemble
from workers.text.sentences import sentence_spans
from workers.tokenizers.tree_vocabulary import TreeVocabulary
from workers.trees.brackets import tree_of
from workers.trees.tree import escaped
from workers.trees.tree_words import given_words, raw_words

MAX_PART_TOKENS = 512


class Parser(Predictor):
    engine_name = "pytorch"

    def __init__(self, model: LoadedModel, notice: str | None) -> None:
        super().__init__(model)
        self.notice = notice
        self._vocabulary = TreeVocabulary(self.tokenizer)
        self._positions = self.position_limit
        # A tree takes about three symbols a word.
        self._max_tokens = min(MAX_PART_TOKENS, self._positions // 3 if self._positions else MAX_PART_TOKENS)

    @cached_property
    def _prepacked(self) -> list[Transformer]:
        return [prepacked(member.network) for member in self.members]

    def translate(
        self,
        texts: str | Sequence[str],
        *,
        beam: int | None = None,
        alpha: float | None = None,
        batch_size: int = BATCH_SIZE,
        tokenized: bool = False,
    ) -> str | list[str]:
        """A bracketed tree for a string, or a list of them for a list. Doubtful results raise a `UserWarning`."""
        results = self.search(as_list(texts), self.search_config(beam, alpha), 1, batch_size, tokenized)
        return shaped_like(texts, results)

    def target_ids(self, target: str) -> list[int]:
        return self._vocabulary.tree_ids(tree_of(target).cleaned())

    def _pair_ids(self, number: int, source: str, target: str) -> tuple[list[int], list[int]]:
        tree = tree_of(target).cleaned()
        if tuple(map(escaped, given_words(source))) != tree.words:
            raise BadInput(f"Tree {number} is not over the words of its sentence.")
        return self._vocabulary.sentence_ids(tree.words), self._vocabulary.tree_ids(tree)

    def _pointers(self, sources: Rows, targets: Rows) -> Rows:
        return pointers_of(sources, targets, self._vocabulary.begins_word)

    def search(
        self,
        texts: Sequence[str],
        config: SearchConfig,
        n_best: int = 1,
        batch_size: int = BATCH_SIZE,
        tokenized: bool = True,
    ) -> list[Parse]:
        plans = [self.plan(text, tokenized) for text in texts]
        found = iter(self.search_parts([part for plan in plans for part in plan.parts], config, n_best, batch_size))
        return [assemble(plan, [next(found) for _ in plan.parts]) for plan in plans]

    def plan(self, text: str, tokenized: bool) -> ParsePlan:
        """Tokenised text is one sentence, and raw text may be several. This does not use the network."""
        if tokenized:
            sentences = [given_words(text)]
        else:
            raw = [
                line[start:end]
                for line in text.split("\n")
                for start, end in sentence_spans(line, Language.of(self.source))
            ]
            sentences = [raw_words(sentence, self._vocabulary.splits_hyphens) for sentence in raw]
        parts = [list(self._parts(words)) for words in sentences]
        was_split = any(len(each) > 1 for each in parts)
        return ParsePlan([part for each in parts for part in each], [SPLIT_WARNING] if was_split else [])

    def parts_of(self, text: str) -> list[Part]:
        return self.plan(text, tokenized=False).parts

    def _parts(self, words: list[str]) -> Iterator[Part]:
        start, ids = 0, list[int]()
        for index, word in enumerate(words):
            pieces = self._vocabulary.word_ids(word)[: self._max_tokens]
            if len(ids) + len(pieces) > self._max_tokens:
                yield Part(words[start:index], [*ids, self.tokenizer.end_id])
                start, ids = index, []
            ids += pieces
        if ids:
            yield Part(words[start:], [*ids, self.tokenizer.end_id])

    @torch.inference_mode()
    def search_parts(self, parts: Sequence[Part], config: SearchConfig, n_best: int, batch_size: int) -> list[Parse]:
        check_search(config, n_best, batch_size)
        symbols = Symbols(self.tokenizer.start_id, self.tokenizer.end_id)
        results: dict[int, Parse] = {}
        for batch in batches([len(part.ids) for part in parts], batch_size, config.beam):
            sources = [parts[index].ids for index in batch]
            limits = [len(source) - 1 + config.extra_length for source in sources]
            limits = [min(limit, self._positions - 1) for limit in limits] if self._positions else limits
            decoder = TreeDecoder(self._prepacked, sources, self._vocabulary.begins_word, limits)
            found = beam_search(
                decoder, limits, symbols, config, n_best, self.network.embedding.weight.device, None, sources
            )
            for index, hypotheses, limit in zip(batch, found, limits, strict=True):
                results[index] = self._parse_of(parts[index], hypotheses, limit)
        return [results[index] for index in range(len(parts))]

    def _parse_of(self, part: Part, hypotheses: list[Hypothesis], limit: int) -> Parse:
        if not hypotheses:
            raise Diverged(DIVERGED)
        candidates = [
            ScoredTree(self._vocabulary.tree(part.words, each.ids), each.score, each.log_probability, len(each.ids) + 1)
            for each in hypotheses
        ]
        # A phrase takes two symbols, so one to spare is as good as none.
        return Parse(candidates, [LIMIT_WARNING] if len(hypotheses[0].ids) + 2 > limit else [])
