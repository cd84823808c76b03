"""Reads, cleans and encodes a job's corpora once, into a folder named after their content."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from workers.base.directions import Direction
from workers.base.errors import BadInput
from workers.base.files import build_once, explaining_disk_errors, json_hash, write_json
from workers.corpora.chunks import Chunk, Mapper, with_results
from workers.corpora.dev_split import DevSplit
from workers.corpora.held_out import HeldOut
from workers.corpora.reader import Pair
from workers.corpora.screen import Screening
from workers.dataset.augmentation import Variants
from workers.dataset.chunk_encoder import Encoded, Encoder
from workers.dataset.corpus_files import Source, Sources, Watch, locate, nothing_but_overlap
from workers.dataset.data_config import TOKENIZER_KINDS, DataConfig
from workers.dataset.held_out_sets import ByDirection, read_sets, seen_from, split_sets, write_sets
from workers.dataset.prepared import FORMAT_VERSION, MANIFEST_FILE, PreparedData, content_hash, writing_side
from workers.dataset.spool import Spool, sampled_sentences
from workers.dataset.teachers import DOUBTFUL, Teachers, rules_for_synthetic
from workers.tokenizers.imported import ImportedTokenizer
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer, target_tag

VOCABULARY_SAMPLE_PAIRS = 500_000
PROGRESS_SECONDS = 10.0
SPLITTING_PHASE = "splitting off a dev set"


def given_tokenizer(config: DataConfig) -> Tokenizer | None:
    if config.tokenizer in TOKENIZER_KINDS:
        return None
    path = Path(config.tokenizer)
    if not path.exists():
        raise BadInput(f"data.tokenizer: {path} is not a file, and not one of {', '.join(TOKENIZER_KINDS)}.")
    return read_tokenizer(path / TOKENIZER_FILE if path.is_dir() else path)


def fingerprint(
    config: DataConfig,
    tokenizer: Tokenizer | None = None,
    split: DevSplit | None = None,
    teachers: Teachers | None = None,
) -> str:
    """The name of the folder that `prepare` gives for the same arguments. It needs the corpora at hand."""
    return _fingerprint(config, locate(config), tokenizer or given_tokenizer(config), split, teachers)


def prepare(
    config: DataConfig,
    cache: Path,
    tokenizer: Tokenizer | None = None,
    split: DevSplit | None = None,
    *,
    teachers: Teachers | None = None,
    mapper: Mapper = map,
    progress: Callable[[str], None] = lambda phase: None,
) -> PreparedData:
    """`tokenizer` takes the place of the one that `config` describes, and `split` that of a dev set split off afresh.

    `teachers` must have written their outputs. Any `mapper` gives the same bytes.
    `progress` is told of each phase in a few words, and of how far it has come every `PROGRESS_SECONDS`.
    """
    sources = locate(config)
    tokenizer = tokenizer or given_tokenizer(config)
    watch = Watch(sources)
    folder = cache / _fingerprint(config, sources, tokenizer, split, teachers)

    def build(draft: Path) -> None:
        manifest = _Preparation(draft, config, teachers, mapper, progress).write(sources, tokenizer, split)
        watch.refuse_changes()  # or the folder would have the name of other text, for every later job too
        header = {"format_version": FORMAT_VERSION, "content_hash": content_hash(draft)}
        write_json(draft / MANIFEST_FILE, header | manifest)

    with explaining_disk_errors(folder):
        return PreparedData(build_once(folder, build))


def corpus_fingerprint(config: DataConfig) -> str:
    """Equal for two jobs that read the same training pairs."""
    return json_hash(_reading(config, locate(config)))


def _fingerprint(
    config: DataConfig, sources: Sources, tokenizer: Tokenizer | None, split: DevSplit | None, teachers: Teachers | None
) -> str:
    recipe: dict[str, Any] = {
        "held_out": [_contents(each) for each in (sources.dev, sources.test, *filter(None, [sources.general]))],
        "split": split and sorted(split.ranks),
        "tokenizer": tokenizer.sha256 if tokenizer else [config.tokenizer, config.vocab_size],
        "max_length": config.max_length,
        "clean": config.clean.model_dump(mode="json"),
        "augment": config.augment,
    }
    if config.has_teachers:
        assert teachers
        recipe["teachers"] = [source.taught and teachers.recipe(source) for source in sources.train]
    return json_hash(_reading(config, sources) | recipe)


def _contents(held_out: list[Source]) -> Any:
    """One corpus stands alone, since runs are bound to their data by these names."""
    contents = [source.content() for source in held_out]
    return contents[0] if len(contents) == 1 else contents or None


def _reading(config: DataConfig, sources: Sources) -> dict[str, Any]:
    reading = {
        "format_version": FORMAT_VERSION,
        "languages": [config.source, config.target],
        "train": [source.content() for source in sources.train],
    }
    directions = [[source.languages, source.direction] for source in sources]
    is_plain = all(each == [config.languages] * 2 for each in directions)
    return reading if is_plain else reading | {"directions": directions}


@dataclass(frozen=True)
class _Corpus:
    source: Source
    screening: Screening
    spool: Spool

    def report(self, teachers: Teachers | None) -> dict[str, Any]:
        report = self.screening.report()
        if not (teachers and self.source.taught):
            return report
        if (doubtful := report["skipped"].get(DOUBTFUL, 0)) * 4 > report["read"]:
            report["warnings"].append(
                f"{doubtful:,} of the model's outputs came with a warning, and are left out. To see why, give it "
                "some of this text with `transduce translate`."
            )
        return report | {"synthetic": teachers.origin(self.source)}

    def require_pairs(self, count: int) -> None:
        if not count:
            counts = self.screening.report()["dropped"] | (self.screening.skipped if self.source.taught else {})
            if counts["overlap"] and not self.spool.pairs and not self.source.taught:
                raise nothing_but_overlap(self.source, "the dev or test set")
            dropped = ", ".join(f"{number} {rule}" for rule, number in counts.items() if number) or "none"
            raise BadInput(
                f"No pair of {self.source} is left to train on (dropped: {dropped}). See data.max_length, data.clean."
            )


def _spooled_pairs(corpora: list[_Corpus]) -> Iterator[Pair]:
    return (pair for corpus in corpora for chunk in corpus.spool for pair in chunk.pairs())


@dataclass
class _Preparation:
    folder: Path
    config: DataConfig
    teachers: Teachers | None
    mapper: Mapper
    progress: Callable[[str], None]
    _told_at: float = 0.0

    def write(self, sources: Sources, tokenizer: Tokenizer | None, split: DevSplit | None) -> dict[str, Any]:
        config = self.config
        if not sources.dev and split is None:
            self._tell(SPLITTING_PHASE)
            split = sources.split_off_dev()
        dev = split_sets(config.wanted, sources.references(), split) if split else read_sets(config.wanted, sources.dev)
        test, general = (read_sets(config.wanted, each) for each in (sources.test, sources.general))
        for name, sets in {"dev": dev, "test": test, **({"general": general} if sources.general else {})}.items():
            write_sets(self.folder / f"{name}.json", sets)
        own = {direction: dev[direction] + test[direction] + general[direction] for direction in config.wanted}
        held_out = {direction: seen_from(direction, own) for direction in own}
        with ExitStack() as stack:
            corpora = [
                _Corpus(
                    source,
                    config.task.screening(
                        rules_for_synthetic(config.clean) if source.taught else config.clean,
                        source.direction,
                        held_out[source.direction],
                    ),
                    Spool(stack.enter_context(tempfile.TemporaryFile(dir=self.folder))),
                )
                for source in sources.train
            ]
            self._screen(corpora, split, held_out, tokenizer)
            by_word = tokenizer is None and config.tokenizer == "bpe"
            tokenizer = tokenizer or self._learn(corpora)
            if isinstance(tokenizer, ImportedTokenizer):
                self._tell("looking for new characters")
                tokenizer = tokenizer.extended(_spooled_pairs(corpora))
            (self.folder / TOKENIZER_FILE).write_bytes(tokenizer.serialized)
            encoder = Encoder(config.target, tokenizer.serialized, config.max_length, by_word)
            corpus_sizes = self._encode(corpora, encoder)
        return {
            "corpus_sizes": corpus_sizes,
            "dev_pairs": sum(map(len, dev.values())),
            "dev_split_off": not sources.dev,
            "reports": [corpus.report(self.teachers) for corpus in corpora],
        }

    def _variants(self, direction: Direction, held_out: list[Pair], tokenizer: Tokenizer | None) -> Variants | None:
        if not self.config.augment:
            return None
        alphabet = frozenset("".join(tokenizer.text_pieces)) if tokenizer and not tokenizer.has_bytes else None
        return Variants(direction, HeldOut(held_out), alphabet)

    def _screen(
        self, corpora: list[_Corpus], split: DevSplit | None, held_out: ByDirection, tokenizer: Tokenizer | None
    ) -> None:
        self._tell("reading the corpus")
        for corpus in corpora:
            source = corpus.source
            variants = self._variants(source.direction, held_out[source.direction], tokenizer)
            if self.teachers and source.taught:
                pairs = self.teachers.pairs(source, corpus.screening.skipped)
            else:
                pairs = source.pairs(corpus.screening.skipped)
                pairs = source.turned(filterfalse(split.takes, pairs) if split else pairs)
            kept = corpus.screening.keep_chunks(pairs, self.mapper)
            for chunk in self.mapper(variants, kept) if variants else kept:
                corpus.spool.add(chunk)
                self._tell_if_due(f"reading the corpus: {sum(each.spool.pairs for each in corpora):,} pairs")
            corpus.require_pairs(corpus.spool.pairs)
            corpus.screening.refuse_swapped(source)

    def _learn(self, corpora: list[_Corpus]) -> Tokenizer:
        self._tell("learning the vocabulary")
        spools = [corpus.spool for corpus in corpora]
        config, targets = self.config, dict.fromkeys(direction.target for direction in self.config.wanted)
        tags = list(map(target_tag, targets)) if len(targets) > 1 else []
        sample = partial(sampled_sentences, spools, VOCABULARY_SAMPLE_PAIRS)
        return config.task.learn_tokenizer(_spooled_pairs(corpora), sample, config.vocab_size, config.tokenizer, tags)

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
