"""Searches for each segment's drafts, and again for those that got a number wrong.

1. As it was typed, so that a right conversion stands.
2. With a small number standing in for each figure.
3. With the numbers barred that the source does not have.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from model.config import Cue
from model.search.beam import Hypothesis
from model.transformer import Transformer
from workers.base.language import Language
from workers.text.numbers.numerals import numerals_of
from workers.tokenizers.subwords import Tokenizer
from workers.translation.source.planner import Plan
from workers.translation.source.segments import Segment
from workers.translation.source.source_forms import SourceForms
from workers.translation.target.alignment import Draft

# So many hypotheses for each segment, without these tokens.
Search = Callable[[list[Segment], int, frozenset[int]], list[list[Hypothesis]]]


@dataclass
class _Attempt:
    plan: Plan
    segment: Segment
    banned: frozenset[int] | None = None
    kept: list[Draft] = field(default_factory=list)  # one list for all attempts at a segment


@dataclass
class Attempts:
    network: Transformer
    tokenizer: Tokenizer
    cue: Cue
    forms: SourceForms
    target: Language

    def drafts(
        self, segments: Sequence[tuple[Plan, Segment]], search: Search, n_best: int, beam: int
    ) -> list[list[Draft]]:
        """Each segment's first draft is the same whatever `n_best` is."""
        first = [_Attempt(plan, segment) for plan, segment in segments]
        for attempt in first:
            if attempt.segment.given:
                # With ids on both sides, attention can place the tags.
                ids = self.tokenizer.encode(attempt.segment.given) if attempt.segment.ids else []
                attempt.kept.append(self._draft(attempt, Hypothesis(ids, 0.0, 0.0, False)))
        pending, is_first = [attempt for attempt in first if not attempt.kept], True
        while pending:
            by_ban: dict[frozenset[int], list[_Attempt]] = defaultdict(list)
            for attempt in pending:
                by_ban[attempt.banned or frozenset()].append(attempt)
            pending = []
            for banned, attempts in by_ban.items():
                found = search([attempt.segment for attempt in attempts], n_best if is_first else beam, banned)
                for attempt, hypotheses in zip(attempts, found, strict=True):
                    drafts = [self._draft(attempt, hypothesis) for hypothesis in hypotheses]
                    pending += self._keep(attempt, drafts if is_first else sorted(drafts, key=_faults), n_best)
            is_first = False
        return [attempt.kept[:n_best] for attempt in first]

    def _draft(self, attempt: _Attempt, hypothesis: Hypothesis) -> Draft:
        return Draft(self.network, self.tokenizer, self.cue, attempt.plan, attempt.segment, hypothesis)

    def _keep(self, attempt: _Attempt, drafts: list[Draft], n_best: int) -> list[_Attempt]:
        """Returns the next attempt, if one is needed. Whatever the last leaves wrong is mended in restoring."""
        sound = [d for d in drafts if attempt.banned is not None or not (d.audit.missing or d.audit.made_up)]
        if attempt.kept or drafts[0] in sound:
            attempt.kept += sound
        if len(attempt.kept) >= n_best or len(sound) == len(drafts):
            return []
        if attempt.segment.numbers.figures:
            return [_Attempt(attempt.plan, self.forms.with_stand_ins(attempt.segment), None, attempt.kept)]
        return [_Attempt(attempt.plan, attempt.segment, self._foreign_numbers(attempt), attempt.kept)]

    def _foreign_numbers(self, attempt: _Attempt) -> frozenset[int]:
        text, source = attempt.segment.text, numerals_of(attempt.plan.source)
        tokens = self._number_tokens.items()
        return frozenset(token for token, digits in tokens if digits not in text and not source.spells(digits, text))

    @cached_property
    def _number_tokens(self) -> dict[int, str]:
        """Those that have a digit or are a number word, with their digits."""
        target, tokens = numerals_of(self.target), {}
        for token in range(self.tokenizer.size):
            text = self.tokenizer.decode([token]).strip()
            if any(map(str.isdecimal, text)):
                tokens[token] = text
            elif target.vouches_for_words and self.forms.vocabulary.has_word(text) and target.has_cardinal(text):
                for word in target.number_words(text):
                    tokens[token] = str(word.value)
        return tokens


def _faults(draft: Draft) -> int:
    return len(draft.audit.made_up) + len(draft.segment.numbers.stand_ins) - len(draft.audit.stand_ins)
