"""Reads, cleans and encodes a job's corpora once, into a folder named after their content."""

import hashlib
import json
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from workers.corpora.reading import Pair
from workers.corpora.screening import Screening
from workers.corpora.splitting import split_off_dev
from workers.data.config import TOKENIZER_KINDS, DataConfig
from workers.data.prepared import FORMAT_VERSION, MANIFEST_FILE, PreparedData, writing_side
from workers.data.sources import Sources, locate
from workers.data.tokenizer import TOKENIZER_FILE, Tokenizer
from workers.errors import BadInput
from workers.files import atomic_folder, write_json

VOCABULARY_SAMPLE_PAIRS = 500_000


def given_tokenizer(config: DataConfig) -> Tokenizer | None:
    if config.tokenizer in TOKENIZER_KINDS:
        return None
    path = Path(config.tokenizer)
    if not path.exists():
        raise BadInput(f"data.tokenizer: {path} is not a file, and not one of {', '.join(TOKENIZER_KINDS)}.")
    return Tokenizer.from_file(path / TOKENIZER_FILE if path.is_dir() else path)


def prepare(config: DataConfig, cache: Path, tokenizer: Tokenizer | None = None) -> PreparedData:
    """`tokenizer` takes the place of the one that `config` describes."""
    sources = locate(config)
    tokenizer = tokenizer or given_tokenizer(config)
    fingerprint = _fingerprint(config, sources, tokenizer)
    folder = cache / fingerprint
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{fingerprint}.lock"):
        if not folder.exists():
            with atomic_folder(folder) as draft:
                manifest = _write(draft, config, sources, tokenizer)
                header = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
                write_json(draft / MANIFEST_FILE, header | manifest)
    return PreparedData(folder)


def _fingerprint(config: DataConfig, sources: Sources, tokenizer: Tokenizer | None) -> str:
    recipe = {
        "format_version": FORMAT_VERSION,
        "languages": [config.source, config.target],
        "train": [source.content() for source in sources.train],
        "held_out": [source and source.content() for source in (sources.dev, sources.test)],
        "tokenizer": tokenizer.sha256 if tokenizer else [config.tokenizer, config.vocab_size],
        "max_length": config.max_length,
        "clean": config.clean.model_dump(mode="json", exclude_defaults=True),
    }
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]


def _write(folder: Path, config: DataConfig, sources: Sources, tokenizer: Tokenizer | None) -> dict[str, Any]:
    dev, is_dev = _dev_set(sources)
    test = list(sources.test.pairs()) if sources.test else []
    for split, pairs in (("dev", dev), ("test", test)):
        write_json(folder / f"{split}.json", [[pair.source, pair.target] for pair in pairs])

    # Kept pairs wait on disk for the vocabulary, so that each corpus is parsed and screened once.
    screenings = [Screening(config.clean, config.source, config.target, dev + test) for _ in sources.train]
    spools = [folder / f"spool-{index}.jsonl" for index in range(len(sources.train))]
    for source, screening, spool in zip(sources.train, screenings, spools, strict=True):
        with spool.open("w", encoding="utf-8") as file:
            for pair in screening.keep(pair for pair in source.pairs(screening.skipped) if not is_dev(pair)):
                file.write(json.dumps(pair) + "\n")
        _require_pairs(str(source), screening)

    if tokenizer is None:
        sample = _sample(chain.from_iterable(map(_spooled, spools)), VOCABULARY_SAMPLE_PAIRS)
        sentences = (side for pair in sample for side in (pair.source, pair.target))
        tokenizer = Tokenizer.learn(sentences, config.vocab_size, config.tokenizer)
    (folder / TOKENIZER_FILE).write_bytes(tokenizer.serialized)

    corpus_sizes: list[int] = []
    with writing_side(folder, "source") as source_side, writing_side(folder, "target") as target_side:
        for source, screening, spool in zip(sources.train, screenings, spools, strict=True):
            for pair in _spooled(spool):
                source_ids, target_ids = tokenizer.encode_sentence(pair.source), tokenizer.encode_sentence(pair.target)
                if max(len(source_ids), len(target_ids)) - 1 > config.max_length:
                    screening.drop("too_long", pair)
                else:
                    source_side.add(source_ids)
                    target_side.add(target_ids)
            spool.unlink()
            _require_pairs(str(source), screening)
            corpus_sizes.append(len(source_side.lengths) - sum(corpus_sizes))
    return {
        "corpus_sizes": corpus_sizes,
        "dev_pairs": len(dev),
        "dev_split_off": sources.dev is None,
        "reports": [screening.report() for screening in screenings],
    }


def _dev_set(sources: Sources) -> tuple[list[Pair], Callable[[Pair], bool]]:
    if sources.dev is not None:
        return list(sources.dev.pairs()), lambda pair: False
    return split_off_dev(lambda: chain.from_iterable(source.pairs() for source in sources.train))


def _require_pairs(name: str, screening: Screening) -> None:
    report = screening.report()
    if not report["kept"]:
        dropped = ", ".join(f"{count} {rule}" for rule, count in report["dropped"].items() if count) or "none"
        raise BadInput(f"No pair of {name} is left to train on (dropped: {dropped}). See data.max_length, data.clean.")


def _spooled(path: Path) -> Iterator[Pair]:
    with path.open("rb") as file:
        yield from (Pair(*json.loads(line)) for line in file)


def _sample(pairs: Iterable[Pair], size: int) -> list[Pair]:
    """A uniform sample, the same on every run."""
    generator = random.Random(0)
    sample: list[Pair] = []
    for seen, pair in enumerate(pairs):
        if seen < size:
            sample.append(pair)
        elif (place := generator.randrange(seen + 1)) < size:
            sample[place] = pair
    return sample
