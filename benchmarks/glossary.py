"""What a glossary does to BLEU on Multi30k: `python -m benchmarks.glossary MODEL`.

The glossary is drawn from the training set by co-occurrence, and nobody has corrected it. It gives one form of each
word, so it is wrong wherever German wants another ending or a compound. It is used in three ways:

- blind: every term, in every sentence. This is what a user's glossary costs.
- agreed: in each sentence, only the terms that its reference uses. This peeks at the reference, so it flatters BLEU.
- forced: the agreed terms, spelled so that no model writes them, and spelled back before scoring. Each has to be put in
  its place by the attention, like a product's name that the model never saw.
"""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

import typer
from tabulate import tabulate

from benchmarks.interleaving import hardware
from workers.corpora.catalogue import resolve_data
from workers.corpora.reader import read_pairs
from workers.metrics.scores import score_corpus
from workers.tasks.stored_models import open_translator
from workers.text.glossary import Glossary
from workers.translation.requests import TextRequest

MIN_LETTERS = 4
MIN_SENTENCES = 5
MIN_DICE = 0.6
DISGUISE = "Qq"

Pairs = Sequence[tuple[str, str]]


def multi30k(split: str) -> Pairs:
    files = resolve_data([f"multi30k:{split}"], "en", "de")
    return [(pair.source, pair.target) for pair in read_pairs(files, "en", "de")]


def derive_glossary(pairs: Pairs) -> Glossary:
    """Each English word with the German noun that best shares its sentences, by Dice's coefficient."""
    english: Counter[str] = Counter()
    german: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    for source, target in pairs:
        words = {word for word in re.findall(r"\w+", source.lower()) if len(word) >= MIN_LETTERS}
        # After the first word, a capital marks a German noun.
        nouns = {word for word in re.findall(r"\w+", target)[1:] if word[0].isupper()}
        english.update(words)
        german.update(nouns)
        together.update(product(words, nouns))
    scored = [(2 * n / (english[w] + german[noun]), w, noun) for (w, noun), n in together.items() if n >= MIN_SENTENCES]
    return Glossary({word: noun for dice, word, noun in sorted(scored) if dice >= MIN_DICE})


def occurrences(term: str, text: str) -> int:
    return len(re.findall(rf"\b{re.escape(term)}\b", text))


def disguised(glossary: Glossary) -> Glossary:
    return Glossary({word: DISGUISE + noun[::-1] for word, noun in glossary.items()})


def undisguised(text: str) -> str:
    return re.sub(rf"{DISGUISE}(\w+)", lambda match: match[1][::-1], text)


def term_accuracy(sources: Sequence[str], glossaries: Sequence[Mapping[str, str]], outputs: Sequence[str]) -> str:
    """Counted here, and not by the code that is being measured."""
    due = met = 0
    for source, glossary, output in zip(sources, glossaries, outputs, strict=True):
        wanted = Counter(glossary[word] for word in re.findall(r"\w+", source.lower()) if word in glossary)
        due += wanted.total()
        met += sum(min(count, occurrences(term, output)) for term, count in wanted.items())
    return f"{met / due:.1%} of {due:,}"


def main(
    model: Annotated[Path, typer.Argument(help="A model folder, English to German.")],
    split: str = "test",
    engine: str = "auto",
    sentences: Annotated[int | None, typer.Option(help="Only the first so many.")] = None,
) -> None:
    glossary = derive_glossary(multi30k("train"))
    sources, references = map(list, zip(*multi30k(split)[:sentences], strict=True))
    settings: dict[str, list[Glossary]] = {
        "none": [Glossary({})] * len(sources),
        "blind": [glossary] * len(sources),
        "agreed": [
            Glossary({word: glossary[word] for word in words if word in glossary and occurrences(glossary[word], text)})
            for words, text in zip((re.findall(r"\w+", s.lower()) for s in sources), references, strict=True)
        ],
    }
    settings["forced"] = list(map(disguised, settings["agreed"]))
    translator, rows = open_translator(model, engine=engine), []
    for name, glossaries in settings.items():
        requests = [TextRequest(source, glossary=terms) for source, terms in zip(sources, glossaries, strict=True)]
        start = time.process_time()
        outputs = [undisguised(result.text) for result in translator.translate_requests(requests, translator.decode)]
        seconds, scores = time.process_time() - start, score_corpus(outputs, [references])
        accuracies = [term_accuracy(sources, settings[due], outputs) for due in ("blind", "agreed")]
        rows.append([name, f"{scores.bleu:.2f}", f"{scores.chrf:.2f}", *accuracies, f"{seconds:.1f}"])
    print(f"multi30k:{split}, {len(sources):,} sentences, {len(glossary):,} terms, {translator.engine.name}")
    print(f"{hardware()}\n{scores.signature}\n")
    headers = ["Glossary", "BLEU", "chrF", "All terms met", "Agreed terms met", "CPU seconds"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    typer.run(main)
