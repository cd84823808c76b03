"""Which source words each part of a translation came from, read off the cross-attention."""

from functools import cached_property

import numpy as np

from model.config import Cue
from model.search.hypotheses import Hypothesis
from workers.engines.engine import Engine
from workers.text.edits import blanked
from workers.text.numbers.audit import Audit, audit
from workers.text.numbers.numerals import numerals_of
from workers.text.protected import blank_protected
from workers.text.words import Span, find_whole, has_letters, word_spans
from workers.translation.source.endings import with_ending
from workers.translation.source.planner import Plan
from workers.translation.source.segments import Segment

# Attention rests on punctuation when it has nothing to look for, so a link between that and a word counts for little.
UNLIKE_WEIGHT = 0.02
# A word is taken to translate a part of the source if this share of its attention is there.
MIN_SHARE = 0.25


class Draft:
    """One hypothesis as text. Its alignment costs a pass through the network, and is worked out only if needed."""

    def __init__(self, engine: Engine, cue: Cue, plan: Plan, segment: Segment, hypothesis: Hypothesis) -> None:
        tokenizer = engine.tokenizer
        self._engine, self._tokenizer, self.plan, self.segment = engine, tokenizer, plan, segment
        self._cue, self.hypothesis, self.ids = cue, hypothesis, hypothesis.ids
        self.text = segment.given or tokenizer.decode(self.ids)
        # Where the model's own words begin.
        self.start = len(tokenizer.decode(self.ids[: len(segment.prefix_ids)]))
        if not segment.given and not self.text.endswith(tuple(p.wanted for p in segment.pins if p.wanted[-1] in ".?!")):
            own = with_ending(self.text[self.start :], segment.ending, plan.target)
            self.text = self.text[: self.start] + own
        self._weights: dict[Span, np.ndarray] = {}

    @cached_property
    def audit(self) -> Audit:
        """Of the model's own words."""
        if self.segment.given and not self.segment.pins:
            return Audit()
        text = " " * self.start + self.text[self.start :]
        for pin in self.segment.pins:
            if not pin.is_number:
                text = blanked(text, [(at, at + len(pin.wanted)) for at in find_whole(text, pin.wanted)])
        source, target = numerals_of(self.plan.source), numerals_of(self.plan.target)
        return audit(self.segment.numbers, blank_protected(text), source, target, self.attends)

    def attends(self, part: Span, source: Span) -> bool:
        return bool(self.weights(*part) @ self.covering(*source) >= MIN_SHARE)

    @cached_property
    def source_words(self) -> list[Span]:
        return word_spans(self.segment.text)

    def covering(self, start: int, end: int) -> np.ndarray:
        """[source words], true for those that this part of the segment touches."""
        return (self._source_spans[:, 0] < end) & (self._source_spans[:, 1] > start)

    def weights(self, start: int, end: int) -> np.ndarray:
        """[source words], summing to one, for this part of the text."""
        if (start, end) not in self._weights:
            self._weights[start, end] = self._weigh(start, end)
        return self._weights[start, end]

    def _weigh(self, start: int, end: int) -> np.ndarray:
        token_spans, attention = self._attention
        weights = attention[_overlaps(np.array([[start, end]]), token_spans)[0]].sum(0) + 1e-9
        weights *= np.where(self._source_has_letters == has_letters(self.text[start:end]), 1, UNLIKE_WEIGHT)
        return weights / weights.sum()

    @cached_property
    def _source_spans(self) -> np.ndarray:
        return np.array(self.source_words)

    @cached_property
    def _source_has_letters(self) -> np.ndarray:
        return np.array([has_letters(self.segment.text[start:end]) for start, end in self.source_words])

    @cached_property
    def _attention(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target token's span, and [target tokens, source words]."""
        source = self.segment.ids
        if not source or not self.ids:
            return np.zeros((0, 2)), np.zeros((0, len(self.source_words)))
        attention = self._engine.alignment(source, self.ids, self._cue)
        shares = _overlaps(self._token_spans(source, self.segment.text), self._source_spans)
        return self._token_spans(self.ids), attention @ (shares / shares.sum(1, keepdims=True).clip(1))

    def _token_spans(self, ids: list[int], text: str | None = None) -> np.ndarray:
        """[tokens, 2]. The bytes of one character all have that character's span."""
        ends = np.array(self._tokenizer.token_ends(ids, text))
        return np.stack([np.minimum([0, *ends[:-1]], ends - 1), ends], axis=1)


def _overlaps(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (rows[:, None, 0] < columns[:, 1]) & (rows[:, None, 1] > columns[:, 0])
