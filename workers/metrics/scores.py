"""BLEU and chrF, always by sacreBLEU, and perplexity."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import regex
from sacrebleu.metrics import BLEU, CHRF

from workers.base.errors import BadInput
from workers.base.language import CHINESE_SCRIPTS, UNSPACED_ALPHABETS, UNSPACED_SYLLABARIES, Language
from workers.base.pair import is_blank

# sacreBLEU's others download a model or need a dictionary. It has no "moses", which is done before it sees the text.
TOKENIZERS = ("13a", "intl", "char", "zh", "none", "moses")
SCRIPT_SAMPLE_LINES = 2000

_SYLLABLE, _LETTER = ("".join(rf"\p{{sc={s}}}" for s in kind) for kind in (UNSPACED_SYLLABARIES, UNSPACED_ALPHABETS))
# About a word's worth of text.
_WORD = regex.compile(
    rf"(?V1)(?P<han>\p{{Han}})|(?P<unspaced>[{_SYLLABLE}]|[{_LETTER}]{{1,4}})"
    rf"|(?P<spaced>[[\p{{L}}\p{{M}}]--[\p{{Han}}{_SYLLABLE}{_LETTER}]]+)"
)


@dataclass(frozen=True)
class Measured:
    """A sentence pair, and what a model made of it. Its probability and its tokens are the reference's."""

    source: str
    reference: str
    output: str
    warnings: list[str]
    log_probability: float
    tokens: int
    direction: str = ""  # such as en-de. Empty in what was stored while a model had only one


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


def tokenizer_for(language: str, references: Sequence[str]) -> str:
    """13a finds no words in a script without spaces, and would score it near zero.

    Unless the language is written in such a script, the references decide. Its tag may be empty, private or a mistake.
    """
    if not (known := Language.of(language)).is_spaced:
        return "zh" if known.script in CHINESE_SCRIPTS else "char"
    sample = "\n".join(line[:1000] for line in references[:: len(references) // SCRIPT_SAMPLE_LINES + 1])
    words = Counter(word.lastgroup for word in _WORD.finditer(sample))
    if words["han"] + words["unspaced"] <= words["spaced"]:
        return "13a"
    # Japanese has Han characters too, but even its headlines have more kana than this.
    return "zh" if words["han"] > 20 * words["unspaced"] else "char"


def check_tokenizer(tokenize: str) -> None:
    if tokenize not in TOKENIZERS:
        raise BadInput(f"--tokenize takes one of {', '.join(TOKENIZERS)}, not {tokenize!r}.")


def score_corpus(
    outputs: Sequence[str],
    references: Sequence[Sequence[str]],
    tokenize: str | None = None,
    lowercase: bool = False,
    language: str = "",
) -> Scores:
    """`references` holds one list per reference translation, each as long as `outputs`."""
    _check_aligned(outputs, references)
    check_tokenizer(tokenize := tokenize or tokenizer_for(language, _lines_of(references)))
    if tokenize == "moses":
        from workers.text.moses import tokenized

        texts = [tokenized(lines, language, lowercase) for lines in (outputs, *references)]
        bleu = _multi_bleu(texts, f"moses-{Language.of(language).code}", lowercase)
    else:
        bleu = _bleu(BLEU(tokenize=tokenize, lowercase=lowercase), outputs, references)
    chrf = CHRF(lowercase=lowercase)
    return Scores(
        bleu=bleu.score,
        chrf=chrf.corpus_score(outputs, _without_blanks(references)).score,
        signature=bleu.signature,
        chrf_signature=str(chrf.get_signature()),
        sentences=len(outputs),
        reference_tokens=bleu.reference_tokens,
    )


def paper_bleu(outputs: Sequence[str], references: Sequence[Sequence[str]], language: str) -> Bleu | None:
    """Cased, tokenised and compound-split, as in the paper's Table 2. None for a script without spaces."""
    from workers.text.moses import compound_split

    _check_aligned(outputs, references)
    if tokenizer_for(language, _lines_of(references)) != "13a":
        return None
    texts = [compound_split(lines, language) for lines in (outputs, *references)]
    return _multi_bleu(texts, f"moses-{Language.of(language).code}+compound-split", lowercase=False)


def _multi_bleu(texts: Sequence[Sequence[str]], tokenization: str, lowercase: bool) -> Bleu:
    """Of the first text against the others. Like Moses's multi-bleu.perl, it splits at spaces and does not smooth."""
    bleu = _bleu(BLEU(tokenize="none", lowercase=lowercase, smooth_method="none", force=True), texts[0], texts[1:])
    signature = f"{bleu.signature.replace('tok:none', f'tok:{tokenization}')}|sacremoses:{version('sacremoses')}"
    return Bleu(bleu.score, signature, bleu.reference_tokens)


def _bleu(metric: BLEU, outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Bleu:
    result = metric.corpus_score(outputs, _without_blanks(references))
    return Bleu(result.score, str(metric.get_signature()), result.ref_len)


def _lines_of(references: Sequence[Sequence[str]]) -> list[str]:
    return [line for reference in references for line in reference if line]


def _without_blanks(references: Sequence[Sequence[str]]) -> list[Any]:
    """None is sacreBLEU's missing reference. It takes a blank for one of no words, which lifts the brevity penalty.

    A sentence that has nothing but blanks keeps them, as it does against a single reference.
    """
    by_sentence = (
        lines if all(map(is_blank, lines)) else [None if is_blank(line) else line for line in lines]
        for lines in zip(*references, strict=True)
    )
    return list(zip(*by_sentence, strict=True))


def _check_aligned(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    if not outputs:
        raise BadInput("There are no sentences to score.")
    for reference in references:
        if isinstance(reference, str) or len(reference) != len(outputs):
            raise BadInput(f"{len(outputs)} outputs cannot be scored against {len(reference)} references.")
