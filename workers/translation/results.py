"""What a translator answers. Reading it needs no PyTorch."""

from dataclasses import dataclass

SPLIT_WARNING = "the input was too long for one pass, and was translated in parts"
LIMIT_WARNING = "the output reached the length limit, and may be cut short or repeat itself"
UNKNOWN_WARNING = "the input has characters that this model's tokenizer cannot represent"
SHORT_WARNING = "a sentence's translation is much shorter than its source, and may leave something out"
ORDER_WARNING = "unnumbered placeholders were kept in the source's order, which the translation does not follow"
PLACED_WARNING = "the model left out or repeated a placeholder or address, and mending that may have cost a word"
UNFINISHED_WARNING = "a tag, comment or kept element is never closed, so the rest of the text was left as it is"


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float
    log_probability: float


@dataclass(frozen=True)
class WordPair:
    """Each side is a start and an end, in code points: into the request's text, and into the translation."""

    source: tuple[int, int]
    target: tuple[int, int]


@dataclass(frozen=True)
class Translation:
    candidates: list[Candidate]  # best first
    warnings: list[str]
    tokens: int = 0  # how many subwords the best candidate has
    alignments: list[WordPair] | None = None  # of the best candidate, in its order

    @property
    def text(self) -> str:
        return self.candidates[0].text
