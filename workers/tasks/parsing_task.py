"""Constituency parsing (§6.3): from a sentence to its tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from model.config import BadKey, SearchConfig
from model.search.tree_symbols import pointers_of
from workers.base.errors import BadInput
from workers.base.pair import Pair, excerpt
from workers.corpora.checks.wrong_language import LanguageCheck
from workers.corpora.corpus_config import CleaningRules, ReadOptions
from workers.corpora.treebanks import TREEBANKS, begins_with_a_tree, read_tree_pairs, resolve_treebank
from workers.metrics.evalb import with_tags_of
from workers.metrics.measures import TREE_MEASURES
from workers.tasks.task import Encoding, Languages, Sampler, Task, Written, as_stored
from workers.tokenizers.subwords import Tokenizer
from workers.tokenizers.tree_vocabulary import TreeVocabulary, control_symbols
from workers.trees.brackets import tree_of
from workers.trees.tree_words import spelled

if TYPE_CHECKING:
    from model.kernels.packing import Rows
    from workers.corpora.chunks import Chunk
    from workers.corpora.screen import Screening
    from workers.engines.predictor import LoadedModel, Predictor
    from workers.metrics.scorer import Scorer

TREE = "tree"


class Parsing(Task):
    name = "parsing"
    target = TREE
    job_defaults: ClassVar = {"data.source": "en", "data.target": TREE, "train.best_metric": "dev_f1"}
    refused_keys: ClassVar = {"data.augment": "is only for translation: a tree would no longer fit its words"}
    measures = TREE_MEASURES
    engines = ("auto", "pytorch")
    verb, model_noun, outputs_noun = "parse", "parser", "trees"
    pairs_are_tokenized, is_reversible = True, False
    advice = "Train one with `task: parsing`."

    def check_corpus_name(self, name: str | None, languages: Languages) -> None:
        if name not in TREEBANKS:
            raise BadKey("train", f"is missing: give your trees there, or {' or '.join(TREEBANKS)} as data.name")

    def files(self, arguments: Sequence[str], languages: Languages) -> tuple[Path, ...]:
        return resolve_treebank(arguments)

    def formats(self, files: Sequence[Path], options: ReadOptions) -> set[str]:
        return {"bracketed trees"}

    def pairs(
        self, files: Sequence[Path], languages: Languages, options: ReadOptions, skipped: Counter[str]
    ) -> Iterator[Pair]:
        return read_tree_pairs(files, options.encoding, skipped)

    def holds_pairs(self, files: Sequence[Path], options: ReadOptions) -> bool:
        return len(files) > 1 or begins_with_a_tree(files[0], options.encoding)

    def language_check(self, languages: Languages) -> LanguageCheck:
        from workers.corpora.treebank_screen import NoLanguageCheck

        return NoLanguageCheck(*languages)

    def screening(self, rules: CleaningRules, languages: Languages, held_out: Iterable[Pair]) -> Screening:
        from workers.corpora.treebank_screen import TreebankScreening

        return TreebankScreening(rules, *languages, held_out)

    def learn_tokenizer(
        self, pairs: Iterable[Pair], sample: Sampler, size: int, kind: str, tags: Sequence[str]
    ) -> Tokenizer:
        symbols = control_symbols(pair[:2] for pair in pairs)
        return Tokenizer.learn(map(spelled, sample(1)), size, kind, symbols)

    def encoding(self, tokenizer: Tokenizer, by_word: bool = False) -> Encoding:
        return _TreeEncoding(tokenizer)

    def scorer(self, references: Sequence[str], language: str) -> Scorer:
        from workers.metrics.tree_scorer import TreeScorer

        return TreeScorer(references, language)

    def as_scored(self, output: str, reference: str) -> str:
        """EVALB knows punctuation by its tags, so with the reference's it can score a tree as it is."""
        return str(with_tags_of(tree_of(reference), tree_of(output)))

    def predictor(self, model: LoadedModel, engine: str = "pytorch") -> Predictor:
        from workers.parsing.parser import Parser

        notice = f"PyTorch runs {model.name} in place of {engine}, whose search cannot be held to trees."
        return Parser(model, None if engine in self.engines else notice)

    def written(self, model: Predictor, texts: Sequence[str], search: SearchConfig, tokenized: bool) -> list[Written]:
        from workers.parsing.parser import Parser

        assert isinstance(model, Parser)
        parses = model.search(texts, search, tokenized=tokenized)
        trees = [parse.candidates[0].tree.cleaned() for parse in parses]
        return [
            Written(" ".join(tree.words), str(tree), parse.confidence if tree.words else None)
            for parse, tree in zip(parses, trees, strict=True)
        ]


class _TreeEncoding:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._vocabulary = TreeVocabulary(tokenizer)
        self.output_size: int | None = self._vocabulary.output_size

    def pair_ids(self, source: str, target: str) -> tuple[list[int], list[int]]:
        tree = tree_of(target)
        return self._vocabulary.sentence_ids(tree.words), self._vocabulary.tree_ids(tree)

    def stored_ids(self, chunk: Chunk) -> list[bytes]:
        vocabulary, sides = self._vocabulary, list[list[int]]()
        for pair in chunk.pairs():
            tree = tree_of(pair.target)
            if unknown := vocabulary.unknown_labels(tree):
                raise BadInput(
                    f"data.train, line {pair.line}: the given vocabulary has no label '{excerpt(unknown[0], 40)}'. "
                    "Train without train.init_from and data.tokenizer, or relabel the tree."
                )
            sides += vocabulary.sentence_ids(tree.words), vocabulary.tree_ids(tree)
        return list(map(as_stored, sides))

    def pointers(self, sources: Rows, targets: Rows) -> Rows:
        return pointers_of(sources, targets, self._vocabulary.begins_word)
