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
from model.search.hypotheses import Hypothesis
from workers.base.language import Language
from workers.engines.engine import Engine, Found
from workers.text.numbers.numerals import numerals_of
from workers.translation.source.planner import Plan
from workers.translation.source.segments import Segment
from workers.translation.source.source_forms import SourceForms
from workers.translation.target.alignment import Draft

# So many hypotheses for each segment, without these tokens.
Search = Callable[[list[Segment], int, frozenset[int]], Found]


@dataclass
class _Attempt:
    plan: Plan
    segment: Segment
    banned: frozenset[int] | None = None
    kept: list[Draft] = field(default_factory=list)  # one list for all attempts at a segment


@dataclass
class Attempts:
    engine: Engine
    cue: Cue
    forms: SourceForms
    target: Language

    def drafts(
        self, segments: Sequence[tuple[Plan, Segment]], found: Found, search: Search, n_best: int, beam: int
    ) -> list[list[Draft]]:
        """`found` is the first search, of those that are not given. A first draft is the same whatever `n_best` is."""
        first, searched, pending = [_Attempt(plan, segment) for plan, segment in segments], iter(found), []
        for attempt in first:
            if attempt.segment.given:
                # With ids on both sides, attention can place the tags.
                ids = self.engine.tokenizer.encode(attempt.segment.given) if attempt.segment.ids else []
                attempt.kept.append(self._draft(attempt, Hypothesis(ids, 0.0, 0.0, False)))
            else:
                pending += self._keep(attempt, [self._draft(attempt, each) for each in next(searched)], n_best)
        while pending:
            by_ban: dict[frozenset[int], list[_Attempt]] = defaultdict(list)
            for attempt in pending:
                by_ban[attempt.banned or frozenset()].append(attempt)
            pending = []
            for banned, attempts in by_ban.items():
                again = search([attempt.segment for attempt in attempts], max(beam, n_best), banned)
                for attempt, hypotheses in zip(attempts, again, strict=True):
                    drafts = [self._draft(attempt, hypothesis) for hypothesis in hypotheses]
                    pending += self._keep(attempt, sorted(drafts[:beam], key=_faults) + drafts[beam:], n_best)
        return [attempt.kept[:n_best] for attempt in first]

    def _draft(self, attempt: _Attempt, hypothesis: Hypothesis) -> Draft:
        return Draft(self.engine, self.cue, attempt.plan, attempt.segment, hypothesis)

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
        for token in range(self.engine.tokenizer.size):
            text = self.engine.tokenizer.decode([token]).strip()
            if any(map(str.isdecimal, text)):
                tokens[token] = text
            elif target.vouches_for_words and self.forms.vocabulary.has_word(text) and target.has_cardinal(text):
                for word in target.number_words(text):
                    tokens[token] = str(word.value)
        return tokens


def _faults(draft: Draft) -> int:
    return len(draft.audit.made_up) + len(draft.segment.numbers.stand_ins) - len(draft.audit.stand_ins)
