"""Cleaning a training corpus and reporting on it, in one pass."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from workers.corpora.checks.alignment import WINDOW, AlignmentCheck
from workers.corpora.checks.language import LanguageCheck
from workers.corpora.checks.lengths import describe_lengths
from workers.corpora.checks.repeats import SeenPairs
from workers.corpora.config import CleaningRules
from workers.corpora.languages import parse_tag
from workers.corpora.pair import Pair, excerpt, has_empty_side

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
# "Hi." and "Guten Tag!" differ by a large ratio, but not by many characters.
MIN_LENGTH_DIFFERENCE = 15
MAX_LINES_LISTED = 20
MAX_EXAMPLES = 3
_BATCH_PAIRS = 128 * WINDOW
_WIDE_CHARACTER = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


@dataclass
class _Matches:
    count: int = 0
    first: list[Pair] = field(default_factory=list)

    def add(self, pair: Pair) -> None:
        self.count += 1
        if len(self.first) < MAX_LINES_LISTED:
            self.first.append(pair)


class Screening:
    """Applies `rules` to one training corpus. `held_out` is the dev and test pairs, which are never changed."""

    def __init__(self, rules: CleaningRules, source: str, target: str, held_out: Iterable[Pair] = ()) -> None:
        self.skipped: Counter[str] = Counter()
        self._languages = {"source": source, "target": target}
        self._enabled = {
            "empty": rules.drop_empty,
            "length_ratio": rules.max_length_ratio is not None,
            "copy": rules.drop_copies,
            "duplicate": rules.drop_duplicates,
            "overlap": rules.drop_overlap,
            "too_long": True,
        }
        self._max_ratio = rules.max_length_ratio or SUGGESTED_LENGTH_RATIO
        is_wide = {parse_tag(source)[0], parse_tag(target)[0]} & {"zh", "ja", "ko", "yue"}
        self._length = _length_in_letters if is_wide else len
        held_out = list(held_out)
        self._held_sources = {pair.source.casefold() for pair in held_out}
        self._held_targets = {pair.target.casefold() for pair in held_out}
        self._held_out_language = LanguageCheck(source, target)
        self._held_out_language.add(held_out)
        self._read = 0
        self._dropped = dict.fromkeys(RULE_KEYS, 0)
        self._matches = {rule: _Matches() for rule in RULE_KEYS}
        self._word_counts: dict[str, Counter[int]] = {"source": Counter(), "target": Counter()}
        self._alignment = AlignmentCheck()
        self._language = LanguageCheck(source, target)

    def keep(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """The pairs that pass the rules, in order."""
        remaining, seen = iter(pairs), SeenPairs()
        while batch := list(islice(remaining, _BATCH_PAIRS)):
            self._measure(batch)
            for pair, is_repeat in zip(batch, seen.add(batch), strict=True):
                self._read += 1
                broken = self._broken_rules(pair, is_repeat)
                if not broken or not self._record(broken, pair):
                    yield pair

    def drop(self, rule: str, pair: Pair) -> None:
        """Records that the caller dropped a pair which `keep` had yielded."""
        self._matches[rule].add(pair)
        self._dropped[rule] += 1

    def report(self) -> dict[str, Any]:
        identified, language_warnings = self._language.conclude()
        language_warnings = language_warnings or [
            f"In the dev or test set: {warning}" for warning in self._held_out_language.conclude()[1]
        ]
        rules = {rule: self._describe(rule) for rule in RULE_KEYS}
        rules["length_ratio"]["limit"] = self._max_ratio
        return {
            "format_version": FORMAT_VERSION,
            **self._languages,
            "read": self._read,
            "kept": self._read - sum(self._dropped.values()),
            "dropped": dict(self._dropped),
            "skipped": dict(self.skipped),
            "rules": rules,
            "lengths": {side: describe_lengths(counts) for side, counts in self._word_counts.items()},
            "identified_languages": identified,
            "misaligned": self._alignment.findings(),
            "warnings": language_warnings + self._alignment.warnings() + self._rule_warnings(),
        }

    def _measure(self, batch: list[Pair]) -> None:
        self._word_counts["source"].update([len(pair.source.split()) for pair in batch])
        self._word_counts["target"].update([len(pair.target.split()) for pair in batch])
        self._alignment.add(batch)
        self._language.add(batch)

    def _broken_rules(self, pair: Pair, is_repeat: bool) -> list[str]:
        if has_empty_side(pair):
            return ["empty"]
        source, target, _ = pair
        broken = []
        shorter, longer = self._length(source), self._length(target)
        if shorter > longer:
            shorter, longer = longer, shorter
        if longer > self._max_ratio * shorter and longer - shorter > MIN_LENGTH_DIFFERENCE:
            broken.append("length_ratio")
        source, target = source.casefold(), target.casefold()
        if source == target:
            broken.append("copy")
        if is_repeat:
            broken.append("duplicate")
        if self._held_sources and (source in self._held_sources or target in self._held_targets):
            broken.append("overlap")
        return broken

    def _record(self, broken: list[str], pair: Pair) -> bool:
        """Returns whether the pair is dropped."""
        for rule in broken:
            self._matches[rule].add(pair)
        dropping = next((rule for rule in broken if self._enabled[rule]), None)
        if dropping:
            self._dropped[dropping] += 1
        return dropping is not None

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
        for rule in ("empty", "too_long"):
            if self._dropped[rule] * 5 > self._read:
                warnings.append(
                    f"{self._dropped[rule] / self._read:.0%} of the pairs are dropped as {rule.replace('_', ' ')}, "
                    f"first on line {self._matches[rule].first[0].line}. Check the corpus and {RULE_KEYS[rule]}."
                )
        return warnings


def _length_in_letters(text: str) -> int:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    return len(text) + 2 * len(_WIDE_CHARACTER.findall(text))
