"""Cleaning a training corpus and reporting on it, in one pass."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workers.base.language import CHINESE_SCRIPTS, Language
from workers.base.pair import Pair, excerpt
from workers.corpora.checks.examination import Examiner
from workers.corpora.checks.lengths import describe_lengths
from workers.corpora.checks.misalignment import AlignmentCheck
from workers.corpora.checks.repeats import SeenPairs
from workers.corpora.checks.tokenization import tokenized_sides
from workers.corpora.checks.wrong_language import LanguageCheck
from workers.corpora.chunks import Chunk, Mapper, Mask, chunked, with_results
from workers.corpora.corpus_config import CleaningRules
from workers.corpora.held_out import HeldOut
from workers.corpora.mends import skipped_and_mended

FORMAT_VERSION = 1
# Each rule's job key. A pair that breaks several rules counts as dropped by the first that is on.
RULE_KEYS = {
    "empty": "data.clean.drop_empty",
    "length_ratio": "data.clean.max_length_ratio",
    "copy": "data.clean.drop_copies",
    "duplicate": "data.clean.drop_duplicates",
    "overlap": "data.clean.drop_overlap",
    "too_long": "data.max_length",
}
# What the report measures against while the ratio rule is off.
SUGGESTED_LENGTH_RATIO = 3.0
MAX_LINES_LISTED = 20
MAX_EXAMPLES = 3
_WIDE_SCRIPTS = (*CHINESE_SCRIPTS, "Jpan", "Kore", "Hang")


@dataclass
class _Matches:
    count: int = 0
    first: list[Pair] = field(default_factory=list)

    def add(self, pair: Pair) -> None:
        self.count += 1
        if len(self.first) < MAX_LINES_LISTED:
            self.first.append(pair)

    def add_all(self, chunk: Chunk, mask: Mask) -> None:
        self.count += int(mask.sum())
        if (room := MAX_LINES_LISTED - len(self.first)) and mask.any():
            self.first += chunk.select(mask).pairs()[:room]


class Screening:
    """Applies `rules` to one training corpus. `held_out` is the dev and test pairs, which are never changed."""

    _rules = tuple(RULE_KEYS)
    _sides: tuple[str, ...] = ("source", "target")
    _held_out_kind, _language_kind, _alignment_kind = HeldOut, LanguageCheck, AlignmentCheck

    def __init__(self, rules: CleaningRules, source: str, target: str, held_out: Iterable[Pair] = ()) -> None:
        self.skipped: Counter[str] = Counter()  # for the reader, which also counts what it mends here
        self._languages = {"source": source, "target": target}
        self._enabled = {
            "empty": rules.drop_empty,
            "length_ratio": rules.max_length_ratio is not None,
            "copy": rules.drop_copies,
            "duplicate": rules.drop_duplicates,
            "overlap": rules.drop_overlap,
            "too_long": True,
        }
        held_out = list(held_out)
        self._examiner = Examiner(
            max_ratio=rules.max_length_ratio or SUGGESTED_LENGTH_RATIO,
            has_wide_characters=any(Language.of(tag).script in _WIDE_SCRIPTS for tag in (source, target)),
            held_out=self._held_out_kind(held_out),
        )
        self._held_out_language = self._language_kind(source, target)
        self._held_out_language.add(held_out)
        self._read = 0
        self._dropped = dict.fromkeys(RULE_KEYS, 0)
        self._matches = {rule: _Matches() for rule in RULE_KEYS}
        self._word_counts: dict[str, Counter[int]] = {side: Counter() for side in self._sides}
        self._alignment = self._alignment_kind()
        self._language = self._language_kind(source, target)

    def keep(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """The pairs that pass the rules, in order."""
        for chunk in self.keep_chunks(pairs):
            yield from chunk.pairs()

    def keep_chunks(self, pairs: Iterable[Pair], mapper: Mapper = map) -> Iterator[Chunk]:
        """Like `keep`. What depends on earlier pairs is decided here, so any `mapper` gives the same result."""
        seen = SeenPairs()
        for chunk, findings in with_results(mapper, self._examiner, chunked(pairs, self._language.add)):
            self._read += len(chunk)
            self._alignment.add(findings.alignment)
            for side, counts in self._word_counts.items():
                counts.update(findings.word_counts[side])
            yield chunk.select(self._record(chunk, findings.broken | {"duplicate": seen.add(findings.hashes)}))

    def drop(self, rule: str, pair: Pair) -> None:
        """Records that the caller dropped a pair which had been kept."""
        self._matches[rule].add(pair)
        self._dropped[rule] += 1

    def refuse_swapped(self, name: object) -> None:
        """Once all pairs have been seen."""
        self._language.refuse_swapped(name)
        self._held_out_language.refuse_swapped("the dev or test set")

    def report(self) -> dict[str, Any]:
        identified, language_warnings = self._language.conclude()
        language_warnings = language_warnings or [
            f"In the dev or test set: {warning}" for warning in self._held_out_language.conclude()[1]
        ]
        rules = {rule: self._describe(rule) for rule in self._rules}
        if "length_ratio" in rules:
            rules["length_ratio"]["limit"] = self._examiner.max_ratio
        skipped, mended = skipped_and_mended(self.skipped)
        tokenized = tokenized_sides(self._language.sample)
        return {
            "format_version": FORMAT_VERSION,
            **self._languages,
            "read": self._read,
            "kept": self._read - sum(self._dropped.values()),
            "dropped": dict(self._dropped),
            "skipped": skipped,
            "mended": mended,
            "rules": rules,
            "lengths": {side: describe_lengths(counts) for side, counts in self._word_counts.items()},
            "identified_languages": identified,
            "misaligned": self._alignment.findings(),
            "tokenized": list(tokenized),
            "warnings": [*language_warnings, *tokenized.values(), *self._alignment.warnings(), *self._rule_warnings()],
        }

    def _record(self, chunk: Chunk, broken: dict[str, Mask]) -> Mask:
        """Returns which pairs are kept. One with an empty side is held to no other rule."""
        has_text = ~broken["empty"]
        kept = np.ones(len(chunk), bool)
        for rule in filter(broken.__contains__, self._rules):
            matching = broken[rule] if rule == "empty" else broken[rule] & has_text
            self._matches[rule].add_all(chunk, matching)
            if self._enabled[rule]:
                self._dropped[rule] += int((matching & kept).sum())
                kept &= ~matching
        return kept

    def _describe(self, rule: str) -> dict[str, Any]:
        matches = self._matches[rule]
        return {
            "key": RULE_KEYS[rule],
            "enabled": self._enabled[rule],
            "would_drop": matches.count,
            "lines": [pair.line for pair in matches.first],
            "examples": [
                {"line": pair.line, "source": excerpt(pair.source), "target": excerpt(pair.target)}
                for pair in matches.first[:MAX_EXAMPLES]
            ],
        }

    def _rule_warnings(self) -> list[str]:
        warnings = []
        overlap, copies = self._matches["overlap"], self._matches["copy"]
        if overlap.count and not self._enabled["overlap"]:
            warnings.append(
                f"{overlap.count} of the training pairs, first on line {overlap.first[0].line}, share a sentence with "
                f"the dev or test set, which flatters scores. Set {RULE_KEYS['overlap']}=true to drop them."
            )
        if copies.count * 5 > self._read and not self._enabled["copy"]:
            warnings.append(
                f"In {copies.count / self._read:.0%} of the pairs the target is a copy of the source. "
                f"Set {RULE_KEYS['copy']}=true to drop them."
            )
        for rule in ("empty", "overlap", "too_long"):
            if self._dropped[rule] * 5 > self._read:
                warnings.append(
                    f"{self._dropped[rule] / self._read:.0%} of the pairs are dropped as {rule.replace('_', ' ')}, "
                    f"first on line {self._matches[rule].first[0].line}. Check the corpus and {RULE_KEYS[rule]}."
                )
        return warnings
