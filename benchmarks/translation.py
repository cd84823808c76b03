"""Sentences a second from raw text to raw text, with a beam of 4: our engines, bare CTranslate2 and transformers."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import ctranslate2
import sentencepiece
import torch

from benchmarks.counting_model import save_counting_model
from benchmarks.interleaving import hardware, per_second, table, take_turns
from jobs.commands.export import export
from workers.corpora.catalogue import resolve_data
from workers.corpora.reader import read_pairs
from workers.engines import ENGINES
from workers.tasks.stored_models import open_translator
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer

# From texts and a batch size to translations.
Translate = Callable[[list[str], int], list[str]]

BARE, PEER = "bare CTranslate2 int8", "transformers"
VOCABULARIES = {"small": 8_000, "base": 32_000}
SHAPES = {"small": {"encoder_layers": 3, "decoder_layers": 3, "d_model": 256, "d_ff": 1024, "heads": 4}, "base": {}}
# How many sentences a round has, at each batch size.
SENTENCES = {"small": {32: 96, 1: 8}, "base": {32: 32, 1: 2}}
TRAINED_SENTENCES = {32: 256, 1: 16}


def multi30k(split: str) -> list[tuple[str, str]]:
    files = resolve_data([f"multi30k:{split}"], "en", "de")
    return [(pair.source, pair.target) for pair in read_pairs(files, "en", "de")]


def ours(folder: Path, engine: str) -> Translate:
    translator = open_translator(folder, "cpu", engine)
    if translator.engine.notice:
        raise SystemExit(translator.engine.notice)
    return lambda texts, batch_size: translator.translate(texts, batch_size=batch_size)


def bare_ctranslate2(folder: Path, exported: Path) -> Translate:
    """What a user would write around our export, with CTranslate2's defaults."""
    export(str(folder), exported)
    pieces = sentencepiece.SentencePieceProcessor(str(exported / TOKENIZER_FILE))
    model = ctranslate2.Translator(str(exported), compute_type="int8", intra_threads=torch.get_num_threads())

    def translate(texts: list[str], batch_size: int) -> list[str]:
        sources = [pieces.encode(text, out_type=str) for text in texts]
        results = model.translate_batch(sources, max_batch_size=batch_size, beam_size=4)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


@contextmanager
def transformers_peer(python: Path, folder: Path) -> Iterator[Translate]:
    command = [python, "-I", Path(__file__).with_name("transformers_peer.py"), folder, str(torch.get_num_threads())]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def translate(texts: list[str], batch_size: int) -> list[str]:
            assert peer.stdin and peer.stdout
            print(json.dumps({"texts": texts, "batch_size": batch_size}), file=peer.stdin, flush=True)
            if not (reply := peer.stdout.readline()):
                raise SystemExit(f"{python} could not run transformers.")
            return list(json.loads(reply))

        yield translate


def race(contenders: dict[str, Translate], texts: list[str], batch_size: int, rounds: int) -> str:
    outputs: dict[str, list[str]] = {}

    def run(name: str) -> None:
        outputs[name] = contenders[name](texts, batch_size)

    turns = {name: per_second(partial(run, name), len(texts)) for name in contenders}
    figures = take_turns(turns, rounds, warm_up=False)
    same = {name: sum(a == b for a, b in zip(own, outputs["pytorch"], strict=True)) for name, own in outputs.items()}
    printed = table(figures, "sentences/s", [name for name in (BARE, PEER) if name in contenders])
    return f"{printed}\n\nOutputs equal to pytorch's, of {len(texts)}: {same}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(SHAPES), help="small, base, or an English model's folder")
    parser.add_argument("--transformers", type=Path, metavar="PYTHON", help="of an environment that has transformers")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    texts = [source for source, _ in multi30k("dev")]
    print(f"{hardware()}, {options.threads} threads. Medians of {options.rounds} rounds, with their range.")
    for name in options.models:
        with ExitStack() as stack:
            scratch, folder = Path(stack.enter_context(tempfile.TemporaryDirectory())), Path(name).resolve()
            if name in SHAPES:
                tokenizer = Tokenizer.learn((side for pair in multi30k("train") for side in pair), VOCABULARIES[name])
                folder = save_counting_model(scratch / name, tokenizer, **SHAPES[name])
            peer = options.transformers and stack.enter_context(transformers_peer(options.transformers, folder))
            contenders = {engine: ours(folder, engine) for engine in ENGINES if engine != "auto"}
            contenders[BARE] = bare_ctranslate2(folder, scratch / "exported")
            contenders |= {PEER: peer} if peer else {}
            for translate in contenders.values():
                translate(texts[-2:], 2)  # a warm-up
            for batch_size, count in SENTENCES.get(name, TRAINED_SENTENCES).items():
                print(f"\n{name}, batch {batch_size}\n\n{race(contenders, texts[:count], batch_size, options.rounds)}")


if __name__ == "__main__":
    main()
