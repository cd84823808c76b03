"""Reads, cleans and encodes a job's corpora once, into a folder named after their content."""

import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from workers.base.errors import BadInput
from workers.base.files import build_once, explaining_disk_errors, write_json
from workers.corpora.chunks import Chunk, Mapper, with_results
from workers.corpora.dev_split import DevSplit, split_off_dev
from workers.corpora.held_out import HeldOut
from workers.corpora.reader import Pair
from workers.corpora.screen import Screening
from workers.dataset.augmentation import Variants
from workers.dataset.chunk_encoder import Encoded, Encoder
from workers.dataset.corpus_files import Source, Sources, Watch, locate, nothing_but_overlap
from workers.dataset.data_config import TOKENIZER_KINDS, DataConfig
from workers.dataset.prepared import FORMAT_VERSION, MANIFEST_FILE, PreparedData, content_hash, writing_side
from workers.dataset.spool import Spool, sampled_sentences
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer

VOCABULARY_SAMPLE_PAIRS = 500_000
PROGRESS_SECONDS = 10.0
SPLITTING_PHASE = "splitting off a dev set"


def given_tokenizer(config: DataConfig) -> Tokenizer | None:
    if config.tokenizer in TOKENIZER_KINDS:
        return None
    path = Path(config.tokenizer)
    if not path.exists():
        raise BadInput(f"data.tokenizer: {path} is not a file, and not one of {', '.join(TOKENIZER_KINDS)}.")
    return Tokenizer.from_file(path / TOKENIZER_FILE if path.is_dir() else path)


def fingerprint(config: DataConfig, tokenizer: Tokenizer | None = None, split: DevSplit | None = None) -> str:
    """The name of the folder that `prepare` gives for the same arguments. It needs the corpora at hand."""
    return _fingerprint(config, locate(config), tokenizer or given_tokenizer(config), split)


def prepare(
    config: DataConfig,
    cache: Path,
    tokenizer: Tokenizer | None = None,
    split: DevSplit | None = None,
    *,
    mapper: Mapper = map,
    progress: Callable[[str], None] = lambda phase: None,
) -> PreparedData:
    """`tokenizer` takes the place of the one that `config` describes, and `split` that of a dev set split off afresh.

    Any `mapper` gives the same bytes.
    `progress` is told of each phase in a few words, and of how far it has come every `PROGRESS_SECONDS`.
    """
    sources = locate(config)
    tokenizer = tokenizer or given_tokenizer(config)
    watch = Watch(sources)
    folder = cache / _fingerprint(config, sources, tokenizer, split)

    def build(draft: Path) -> None:
        manifest = _Preparation(draft, config, mapper, progress).write(sources, tokenizer, split)
        watch.refuse_changes()  # or the folder would have the name of other text, for every later job too
        header = {"format_version": FORMAT_VERSION, "content_hash": content_hash(draft)}
        write_json(draft / MANIFEST_FILE, header | manifest)

    with explaining_disk_errors(folder):
        return PreparedData(build_once(folder, build))


def corpus_fingerprint(config: DataConfig) -> str:
    """Equal for two jobs that read the same training pairs."""
    return _hashed(_reading(config, locate(config)))


def _fingerprint(config: DataConfig, sources: Sources, tokenizer: Tokenizer | None, split: DevSplit | None) -> str:
    recipe = {
        "held_out": [source and source.content() for source in (sources.dev, sources.test)],
        "split": split and sorted(split.ranks),
        "tokenizer": tokenizer.sha256 if tokenizer else [config.tokenizer, config.vocab_size],
        "max_length": config.max_length,
        "clean": config.clean.model_dump(mode="json"),
        "augment": config.augment,
    }
    return _hashed(_reading(config, sources) | recipe)


def _reading(config: DataConfig, sources: Sources) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "languages": [config.source, config.target],
        "train": [source.content() for source in sources.train],
    }


def _hashed(recipe: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class _Corpus:
    source: Source
    screening: Screening
    spool: Spool

    def require_pairs(self, count: int) -> None:
        if not count:
            counts = self.screening.report()["dropped"]
            if counts["overlap"] and not self.spool.pairs:
                raise nothing_but_overlap(self.source, "the dev or test set")
            dropped = ", ".join(f"{number} {rule}" for rule, number in counts.items() if number) or "none"
            raise BadInput(
                f"No pair of {self.source} is left to train on (dropped: {dropped}). See data.max_length, data.clean."
            )


@dataclass
class _Preparation:
    folder: Path
    config: DataConfig
    mapper: Mapper
    progress: Callable[[str], None]
    _told_at: float = 0.0

    def write(self, sources: Sources, tokenizer: Tokenizer | None, split: DevSplit | None) -> dict[str, Any]:
        config = self.config
        if sources.dev is None and split is None:
            self._tell(SPLITTING_PHASE)
            split = split_off_dev(sources.training_pairs())
        dev = list(split.pairs if split else sources.dev.pairs() if sources.dev else ())
        test = list(sources.test.pairs()) if sources.test else []
        for name, pairs in (("dev", dev), ("test", test)):
            write_json(self.folder / f"{name}.json", [[pair.source, pair.target] for pair in pairs])

        with ExitStack() as stack:
            corpora = [
                _Corpus(
                    source,
                    config.task.screening(config.clean, config.languages, dev + test),
                    Spool(stack.enter_context(tempfile.TemporaryFile(dir=self.folder))),
                )
                for source in sources.train
            ]
            self._screen(corpora, split, self._variants(dev + test, tokenizer))
            by_word = tokenizer is None and config.tokenizer == "bpe"
            tokenizer = tokenizer or self._learn(corpora)
            (self.folder / TOKENIZER_FILE).write_bytes(tokenizer.serialized)
            encoder = Encoder(config.target, tokenizer.serialized, config.max_length, by_word)
            corpus_sizes = self._encode(corpora, encoder)
        return {
            "corpus_sizes": corpus_sizes,
            "dev_pairs": len(dev),
            "dev_split_off": sources.dev is None,
            "reports": [corpus.screening.report() for corpus in corpora],
        }

    def _variants(self, held_out: list[Pair], tokenizer: Tokenizer | None) -> Variants | None:
        if not self.config.augment:
            return None
        alphabet = frozenset("".join(tokenizer.text_pieces)) if tokenizer and not tokenizer.has_bytes else None
        return Variants(self.config.languages, HeldOut(held_out), alphabet)

    def _screen(self, corpora: list[_Corpus], split: DevSplit | None, variants: Variants | None) -> None:
        self._tell("reading the corpus")
        for corpus in corpora:
            pairs: Iterable[Pair] = corpus.source.pairs(corpus.screening.skipped)
            kept = corpus.screening.keep_chunks(filterfalse(split.takes, pairs) if split else pairs, self.mapper)
            for chunk in self.mapper(variants, kept) if variants else kept:
                corpus.spool.add(chunk)
                self._tell_if_due(f"reading the corpus: {sum(each.spool.pairs for each in corpora):,} pairs")
            corpus.require_pairs(corpus.spool.pairs)

    def _learn(self, corpora: list[_Corpus]) -> Tokenizer:
        self._tell("learning the vocabulary")
        spools = [corpus.spool for corpus in corpora]
        pairs = (pair for spool in spools for chunk in spool for pair in chunk.pairs())
        sample = partial(sampled_sentences, spools, VOCABULARY_SAMPLE_PAIRS)
        return self.config.task.learn_tokenizer(pairs, sample, self.config.vocab_size, self.config.tokenizer)

    def _encode(self, corpora: list[_Corpus], encoder: Callable[[Chunk], Encoded]) -> list[int]:
        """Returns how many pairs of each corpus are stored."""
        self._tell("encoding the corpus")
        done, total = 0, sum(corpus.spool.pairs for corpus in corpora)
        sizes: list[int] = []
        with writing_side(self.folder, "source") as source, writing_side(self.folder, "target") as target:
            for corpus in corpora:
                for chunk, encoded in with_results(self.mapper, encoder, corpus.spool):
                    source.add(*encoded.sides[0])
                    target.add(*encoded.sides[1])
                    for pair in encoded.too_long:
                        corpus.screening.drop("too_long", pair)
                    done += len(chunk)
                    self._tell_if_due(f"encoding the corpus: {100 * done // total}%")
                sizes.append(source.sentences - sum(sizes))
                corpus.require_pairs(sizes[-1])
        return sizes

    def _tell(self, phase: str) -> None:
        self.progress(phase)
        self._told_at = time.monotonic()

    def _tell_if_due(self, phase: str) -> None:
        if time.monotonic() - self._told_at >= PROGRESS_SECONDS:
            self._tell(phase)
