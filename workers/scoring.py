"""BLEU and chrF, always by sacreBLEU, and perplexity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from sacrebleu.metrics import BLEU, CHRF

from workers.errors import BadInput
from workers.parsing.evalb import TreeScores, score_trees
from workers.tasks import TREE

# sacreBLEU's others download a model or need a dictionary. It has no "moses", which is done before it sees the text.
TOKENIZERS = ("13a", "intl", "char", "zh", "none", "moses")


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
    reference_tokens: int


@dataclass(frozen=True)
class Bleu:
    score: float
    signature: str
    reference_tokens: int


def perplexity(log_probability: float, tokens: float) -> float:
    return math.exp(min(-log_probability / tokens, 300))  # capped, so that even its square is finite


def is_better(metric: str, difference: float) -> bool:
    return difference < 0 if metric == "perplexity" else difference > 0


def tokenizer_for(language: str) -> str:
    """13a finds no words in a script without spaces, and would score it near zero."""
    return {"zh": "zh", "ja": "char", "th": "char"}.get(language.lower().replace("_", "-").split("-")[0], "13a")


def check_tokenizer(tokenize: str) -> None:
    if tokenize not in TOKENIZERS:
        raise BadInput(f"--tokenize takes one of {', '.join(TOKENIZERS)}, not {tokenize!r}.")


def score_corpus(
    outputs: Sequence[str],
    references: Sequence[Sequence[str]],
    tokenize: str = "13a",
    lowercase: bool = False,
    language: str = "en",
) -> Scores:
    """`references` holds one list per reference translation, each as long as `outputs`. Only Moses reads `language`."""
    check_tokenizer(tokenize)
    _check_aligned(outputs, references)
    if tokenize == "moses":
        from workers.moses import tokenized

        texts = [tokenized(lines, language, lowercase) for lines in (outputs, *references)]
        bleu = _multi_bleu(texts, f"moses-{language}", lowercase)
    else:
        bleu = _bleu(BLEU(tokenize=tokenize, lowercase=lowercase), outputs, references)
    chrf = CHRF(lowercase=lowercase)
    return Scores(
        bleu=bleu.score,
        chrf=chrf.corpus_score(outputs, references).score,
        signature=bleu.signature,
        chrf_signature=str(chrf.get_signature()),
        sentences=len(outputs),
        reference_tokens=bleu.reference_tokens,
    )


def corpus_scores(outputs: Sequence[str], references: Sequence[str], target: str) -> Scores | TreeScores:
    """As validation and sweeps score this target language."""
    if target == TREE:
        return score_trees(outputs, references)
    return score_corpus(outputs, [references], tokenizer_for(target))


def paper_bleu(outputs: Sequence[str], references: Sequence[Sequence[str]], language: str) -> Bleu | None:
    """Cased, tokenised and compound-split, as in the paper's Table 2. None for a script without spaces."""
    from workers.moses import compound_split

    _check_aligned(outputs, references)
    if tokenizer_for(language) != "13a":
        return None
    texts = [compound_split(lines, language) for lines in (outputs, *references)]
    return _multi_bleu(texts, f"moses-{language}+compound-split", lowercase=False)


def _multi_bleu(texts: Sequence[Sequence[str]], tokenization: str, lowercase: bool) -> Bleu:
    """Of the first text against the others. Like Moses's multi-bleu.perl, it splits at spaces and does not smooth."""
    bleu = _bleu(BLEU(tokenize="none", lowercase=lowercase, smooth_method="none", force=True), texts[0], texts[1:])
    signature = f"{bleu.signature.replace('tok:none', f'tok:{tokenization}')}|sacremoses:{version('sacremoses')}"
    return Bleu(bleu.score, signature, bleu.reference_tokens)


def _bleu(metric: BLEU, outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Bleu:
    result = metric.corpus_score(outputs, references)
    return Bleu(result.score, str(metric.get_signature()), result.ref_len)


def _check_aligned(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    if not outputs:
        raise BadInput("There are no sentences to score.")
    for reference in references:
        if isinstance(reference, str) or len(reference) != len(outputs):
            raise BadInput(f"{len(outputs)} outputs cannot be scored against {len(reference)} references.")
