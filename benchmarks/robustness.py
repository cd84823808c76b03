"""BLEU for each way of typing the same sentences: `python -m benchmarks.robustness MODEL`.

"Raw" gives the model each line as it stands, as `evaluate` does. "Translate" is what the command and the endpoint do.
"""

import random
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated

import typer
from tabulate import tabulate

from benchmarks.interleaving import hardware, per_second, ratios, spread, take_turns
from orchestrator.tracking.model_folders import locate_model
from workers.corpora.catalogue import resolve_data
from workers.corpora.reader import read_pairs
from workers.metrics.scores import score_corpus
from workers.tasks.stored_models import open_translator
from workers.translation.requests import TextRequest
from workers.translation.translator import Translator

WRAP_WIDTH = 40
SENTENCES_A_PARAGRAPH = 4
FIGURES = ("317", "48213", "25", "2019", "86", "7405", "13", "960")
_COUNT = re.compile(r"\b(?:[Tt]wo|[Tt]hree|[Ff]our|[Ff]ive|[Ss]everal|[Ss]ome|[Mm]any)\b")


def _title(text: str) -> str:
    return re.sub(r"(?<![\w'])\w", lambda letter: letter[0].upper(), text)


def _typographic(text: str) -> str:
    return re.sub(r'(^|\s)"', r"\1“", text).replace('"', "”").replace("'", "’")


def _inside_words(mark: str) -> Callable[[str], str]:
    return lambda text: re.sub(r"(\w{3})(?=\w{3})", rf"\1{mark}", text)


FORMS: dict[str, Callable[[str], str]] = {
    "Plain": str,
    "Capitals": str.upper,
    "Title case": _title,
    "NFD": lambda text: unicodedata.normalize("NFD", text),
    "Ligatures": lambda text: text.replace("ffi", "ﬃ").replace("ff", "ﬀ").replace("fi", "ﬁ").replace("fl", "ﬂ"),
    "Typographic quotes and apostrophes": _typographic,
    "No-break spaces": lambda text: text.replace(" ", "\xa0"),
    "Double spaces": lambda text: text.replace(" ", "  "),
    "Soft hyphens": _inside_words("\xad"),
    "Zero-width spaces": _inside_words("\u200b"),
    "Direction marks": lambda text: f"\u200e{text}\u200f",
}


def translated(translator: Translator, texts: Sequence[str]) -> list[str]:
    return [each.text for each in translator.translate_requests(list(map(TextRequest, texts)), translator.decode)]


def raw(translator: Translator, texts: Sequence[str]) -> list[str]:
    return [each.text for each in translator.search(texts, translator.decode)]


def wrapped(pairs: Sequence[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Paragraphs of the sentences that have their full stop, and their references."""
    whole = [pair for pair in pairs if pair[0].endswith(".")]
    groups = [whole[at : at + SENTENCES_A_PARAGRAPH] for at in range(0, len(whole), SENTENCES_A_PARAGRAPH)]
    sources, references = ([" ".join(pair[side] for pair in group) for group in groups] for side in (0, 1))
    return sources, references


def numbers_kept(sources: Sequence[str], outputs: Sequence[str]) -> str:
    """Counted here, and not by the code that is being measured. A number that is spelled out counts as lost."""
    digits = [[Counter(re.findall(r"\d+", text)) for text in pair] for pair in zip(sources, outputs, strict=True)]
    return f"{sum(source == output for source, output in digits)} of {len(digits)}"


def main(
    model: Annotated[str, typer.Argument(help="A model folder, a run or a registered name.")],
    data: Annotated[list[str] | None, typer.Argument(help="Default: multi30k:dev.")] = None,
    engine: str = "auto",
    rounds: Annotated[int, typer.Option(help="Of the timing. 0 leaves it out.")] = 7,
) -> None:
    translator, data = open_translator(locate_model(model).folder, engine=engine), data or ["multi30k:dev"]
    languages = translator.source, translator.target
    pairs = [(pair.source, pair.target) for pair in read_pairs(resolve_data(data, *languages), *languages)]
    sources, references = map(list, zip(*pairs, strict=True))

    def row(name: str, texts: Sequence[str], wanted: Sequence[str], lowercase: bool = True) -> list[str]:
        outputs = [[" ".join(text.split()) for text in way(translator, texts)] for way in (raw, translated)]
        return [name, *(f"{score_corpus(each, [wanted], lowercase=lowercase).bleu:.2f}" for each in outputs)]

    rows = [row(name, list(map(form, sources)), references) for name, form in FORMS.items()]
    rows.append(row("Plain, cased BLEU", sources, references, lowercase=False))
    paragraphs, wanted = wrapped(pairs)
    rows.append(row("Paragraphs", paragraphs, wanted))
    rows.append(row(f"The same, wrapped at {WRAP_WIDTH}", [textwrap.fill(p, WRAP_WIDTH) for p in paragraphs], wanted))
    pick = random.Random(0).choice
    counted = [_COUNT.sub(lambda _: pick(FIGURES), text, 1) for text in sources if _COUNT.search(text)]
    rows.append(
        [
            "Sentences that keep a number put in",
            *(numbers_kept(counted, w(translator, counted)) for w in (raw, translated)),
        ]
    )
    print(f"{' '.join(data)}, {len(sources):,} sentences, {translator.engine.name}, lowercased BLEU\n{hardware()}\n")
    print(tabulate(rows, ["Source", "Raw", "Translate"], "github", disable_numparse=True))
    if rounds:
        ways = {"raw": lambda: raw(translator, sources), "translate": lambda: translated(translator, sources)}
        speeds = take_turns({name: per_second(way, len(sources)) for name, way in ways.items()}, rounds)
        ratio = spread(ratios(speeds["translate"], speeds["raw"]))
        print(f"\nOn plain sentences, Translate runs at {ratio} times Raw's speed.")


if __name__ == "__main__":
    typer.run(main)
