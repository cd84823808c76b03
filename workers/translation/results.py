"""What a translator answers. Reading it needs no PyTorch."""

from dataclasses import dataclass, field, replace

SPLIT_WARNING = "the input was too long for one pass, and was translated in parts"
LIMIT_WARNING = "the output reached the length limit, and may be cut short or repeat itself"
UNKNOWN_WARNING = "the input has characters that this model's tokenizer cannot represent"
SHORT_WARNING = "a sentence's translation is much shorter than its source, and may leave something out"
ORDER_WARNING = "unnumbered placeholders were kept in the source's order, which the translation does not follow"
PLACED_WARNING = "the model left out or repeated a placeholder or address, and mending that may have cost a word"
NUMBER_WARNING = "the model left out or made up a number, and mending that may have cost a word"
FOREIGN_WARNING = "words in a script that this model does not know were copied"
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
    # Of a segment's candidates: where each has copied the request. What lies there may have segments of its own.
    copies: list[list[WordPair]] = field(default_factory=list, compare=False)

    @property
    def text(self) -> str:
        return self.candidates[0].text


def by_line(lines: list[str], whole: Translation) -> list[Translation]:
    """Of lines that were translated together. Each has the scores of all, and the alignments that stay within it."""
    written = [candidate.text.split("\n") for candidate in whole.candidates]
    parts, source, target = [], 0, 0
    for number, line in enumerate(lines):
        candidates = [replace(each, text=texts[number]) for each, texts in zip(whole.candidates, written, strict=True)]
        pairs = whole.alignments and [
            WordPair((a - source, b - source), (c - target, d - target))
            for (a, b), (c, d) in ((pair.source, pair.target) for pair in whole.alignments)
            if source <= a and b <= source + len(line) and target <= c and d <= target + len(candidates[0].text)
        ]
        parts.append(Translation(candidates, whole.warnings, alignments=pairs))
        source, target = source + len(line) + 1, target + len(candidates[0].text) + 1
    return parts
