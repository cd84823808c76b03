"""Sentences a second from raw text to raw text, and their BLEU: a trained model here and in bare CTranslate2 int8.

python -m benchmarks.translation MODEL multi30k:dev
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import ctranslate2
import sentencepiece

from benchmarks.interleaving import hardware, per_second, table, take_turns
from jobs.commands.export import export
from orchestrator.tracking.model_folders import locate_model
from workers.corpora.catalogue import resolve_data
from workers.corpora.reader import read_pairs
from workers.engines import ENGINES, default_threads
from workers.metrics.scores import score_corpus
from workers.tasks.stored_models import open_translator
from workers.tokenizers.subwords import TOKENIZER_FILE
from workers.translation.translator import Translator

Translate = Callable[[list[str]], list[str]]

BARE_BATCH_SIZES = (4, 8, 16, 32, 64)
TRIAL_ROUNDS = 2


def multi30k(split: str) -> list[tuple[str, str]]:
    files = resolve_data([f"multi30k:{split}"], "en", "de")
    return [(pair.source, pair.target) for pair in read_pairs(files, "en", "de")]


def bare_ctranslate2(exported: Path, ours: Translator, workers: int, threads: int) -> Callable[..., list[str]]:
    """What a user would write around our export, with the same beam and CTranslate2's own stop and penalty."""
    pieces = sentencepiece.SentencePieceProcessor(str(exported / TOKENIZER_FILE))
    model = ctranslate2.Translator(str(exported), compute_type="int8", inter_threads=workers, intra_threads=threads)
    cue = list(map(ours.tokenizer.piece, ours.cue.source))

    def translate(texts: list[str], batch_size: int) -> list[str]:
        sources = [cue + pieces.encode(text, out_type=str) for text in texts]
        results = model.translate_batch(sources, max_batch_size=batch_size, beam_size=ours.decode.beam)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


def singly(translate: Translate) -> Translate:
    return lambda texts: [output for text in texts for output in translate([text])]


def fastest(settings: dict[str, Translate], texts: list[str]) -> dict[str, Translate]:
    turns = {name: per_second(partial(translate, texts), len(texts)) for name, translate in settings.items()}
    figures = take_turns(turns, TRIAL_ROUNDS, warm_up=False)
    best = max(figures, key=lambda name: sum(figures[name]))
    return {f"Bare CTranslate2 int8, {best}": settings[best]}


def race(contenders: dict[str, Translate], texts: list[str], rounds: int) -> dict[str, list[str]]:
    """Against the last of them. Returns what each wrote."""
    outputs: dict[str, list[str]] = {}

    def run(name: str) -> None:
        outputs[name] = contenders[name](texts)

    turns = {name: per_second(partial(run, name), len(texts)) for name in contenders}
    print(table(take_turns(turns, rounds, warm_up=False), "sentences/s", list(contenders)[-1:]), flush=True)
    return outputs


def measure(options: argparse.Namespace, exported: Path) -> None:
    located, threads = locate_model(options.model), options.threads
    direction = located.direction(options.source, options.target)
    pairs = list(read_pairs(resolve_data(options.data, *direction), *direction))[:: options.every]
    texts, references = [pair.source for pair in pairs], [pair.target for pair in pairs]

    def opened(engine: str) -> Translator:
        translator = open_translator(located.folder, "cpu", engine, threads).towards(*direction)
        if translator.notice:
            raise SystemExit(translator.notice)
        translator.translate(texts[-64:])  # a warm-up
        return translator

    translators = list(map(opened, options.engines))
    ours: dict[str, Translate] = {each.engine_name: each.translate for each in translators}
    with redirect_stdout(None):
        export(str(located.folder), exported)
    layouts = {f"{threads} workers": (threads, 1), f"one worker of {threads} threads": (1, threads)}
    bare = {name: bare_ctranslate2(exported, translators[0], *layout) for name, layout in layouts.items()}
    print(f"{hardware()}. Medians of {options.rounds} rounds, with their range.\n\n{len(texts):,} sentences\n")
    in_batches: dict[str, Translate] = {
        f"{name}, batches of {size}": partial(translate, batch_size=size)
        for name, translate in bare.items()
        for size in BARE_BATCH_SIZES
    }
    outputs = race(ours | fastest(in_batches, texts[: options.trial]), texts, options.rounds)

    few = texts[: options.singly]
    print(f"\n{len(few)} sentences, one at a time\n")
    alone = {name: singly(partial(translate, batch_size=1)) for name, translate in bare.items()}
    race(
        {name: singly(each) for name, each in ours.items()} | fastest(alone, few[: len(few) // 3 + 1]),
        few,
        options.rounds,
    )

    print()
    if options.reference:
        outputs["pytorch"] = opened("pytorch").translate(texts)
    for name, own in outputs.items():
        print(f"BLEU {score_corpus(own, [references], language=direction.target).bleu:.2f}: {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", nargs="+", help="a test set, as for `transduce evaluate`")
    parser.add_argument("--source")
    parser.add_argument("--target")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=["auto"])
    parser.add_argument("--every", type=int, default=1, help="take only each so-manyth sentence")
    parser.add_argument("--trial", type=int, default=512, help="the sentences that choose CTranslate2's setting")
    parser.add_argument("--singly", type=int, default=100, help="the sentences that go one at a time")
    parser.add_argument("--no-reference", dest="reference", action="store_false", help="leave out PyTorch's BLEU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=default_threads())
    warnings.simplefilter("ignore", UserWarning)  # of doubtful translations
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch, "exported"))


if __name__ == "__main__":
    main()
