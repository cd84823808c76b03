"""BLEU and chrF, always by sacreBLEU, and perplexity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import BLEU, CHRF

from workers.errors import BadInput

# sacreBLEU's others download a model or need a dictionary.
TOKENIZERS = ("13a", "intl", "char", "zh", "none")


@dataclass(frozen=True)
class Measured:
    """A sentence pair, and what a model made of it. The last two fields are about the reference."""

    source: str
    reference: str
    output: str
    warnings: list[str]
    log_probability: float
    tokens: int


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str
    sentences: int


def perplexity(log_probability: float, tokens: float) -> float:
    return math.exp(min(-log_probability / tokens, 300))  # capped, so that even its square is finite


def is_better(metric: str, difference: float) -> bool:
    return difference < 0 if metric == "perplexity" else difference > 0


def tokenizer_for(language: str) -> str:
    """13a finds no words in a script without spaces, and would score it near zero."""
    return {"zh": "zh", "ja": "char", "th": "char"}.get(language.lower().replace("_", "-").split("-")[0], "13a")


def score_corpus(
    outputs: Sequence[str], references: Sequence[Sequence[str]], tokenize: str = "13a", lowercase: bool = False
) -> Scores:
    """`references` holds one list per reference translation, each as long as `outputs`."""
    if tokenize not in TOKENIZERS:
        raise BadInput(f"--tokenize takes one of {', '.join(TOKENIZERS)}, not {tokenize!r}.")
    if not outputs:
        raise BadInput("There are no sentences to score.")
    for reference in references:
        if isinstance(reference, str) or len(reference) != len(outputs):
            raise BadInput(f"{len(outputs)} outputs cannot be scored against {len(reference)} references.")
    bleu, chrf = BLEU(tokenize=tokenize, lowercase=lowercase), CHRF(lowercase=lowercase)
    return Scores(
        bleu=bleu.corpus_score(outputs, references).score,
        chrf=chrf.corpus_score(outputs, references).score,
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
        sentences=len(outputs),
    )
