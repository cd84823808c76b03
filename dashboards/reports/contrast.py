"""Two models' translations of the same sentences, set against each other."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

import numpy as np

from workers.base.errors import BadInput
from workers.metrics import significance
from workers.metrics.measures import METRIC_NAMES
from workers.metrics.scores import Measured
from workers.tasks import task_of

# Scripts without spaces are marked a character at a time.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}.,;:!?()\"„“”«»]+|\S")
MAX_MARKED_WORDS = 1000
LENGTH_GROUPS = 6

Marked = list[tuple[str, bool]]  # stretches of a text, and whether the other text lacks each


@dataclass(frozen=True)
class Sentence:
    number: int  # in the first model's dev set, from 1
    source: str
    reference: str
    outputs: tuple[str, str]
    scores: tuple[float, float]

    @property
    def gain(self) -> float:
        return self.scores[1] - self.scores[0]


@dataclass(frozen=True)
class Contrast:
    sentences: list[Sentence]
    left_out: int  # in only one of the two dev sets
    measure: str
    scores: tuple[float, float]
    interval: tuple[float, float]  # of the second less the first, over samples of the sentences
    by_length: list[dict[str, Any]]


def marked_differences(first: str, second: str) -> tuple[Marked, Marked]:
    words = [list(WORD.finditer(text)) for text in (first, second)]
    # Matching takes the square of the length.
    first_words, second_words = ([word[0] for word in side[:MAX_MARKED_WORDS]] for side in words)
    edits = SequenceMatcher(None, first_words, second_words, autojunk=False).get_opcodes()
    changes = [edit for edit in edits if edit[0] != "equal"]
    return (
        list(_stretches(first, [words[0][start:end] for _, start, end, _, _ in changes])),
        list(_stretches(second, [words[1][start:end] for _, _, _, start, end in changes])),
    )


def _stretches(text: str, changed: list[list[re.Match[str]]]) -> Iterator[tuple[str, bool]]:
    position = 0
    for words in filter(None, changed):
        yield text[position : words[0].start()], False
        position = words[-1].end()
        yield text[words[0].start() : position], True
    yield text[position:], False


def contrast(first: Sequence[Measured], second: Sequence[Measured], language: str) -> Contrast:
    """On the sentences that both translated."""
    others = {(each.source, each.reference): each for each in second}
    pairs = [(n, a, b) for n, a in enumerate(first, 1) if (b := others.get((a.source, a.reference)))]
    if not pairs:
        raise BadInput("These two models were scored on different sentences, so there is nothing to set side by side.")
    scorer = task_of(language).scorer([a.reference for _, a, _ in pairs], language)
    judge, corpus_score = scorer.sentence_score, scorer.score_of_counts
    sentences, counts = [], []
    for number, a, b in pairs:
        scores = {output: judge(output, a.reference) for output in {a.output, b.output}}
        (one, first_counts), (two, second_counts) = scores[a.output], scores[b.output]
        sentences.append(Sentence(number, a.source, a.reference, (a.output, b.output), (one, two)))
        counts.append([first_counts, second_counts])
    statistics = np.array(counts).swapaxes(0, 1)  # [model, sentence, statistic]
    directions = np.array([a.direction for _, a, _ in pairs])
    runs = [
        significance.Run.mean(
            [significance.Run.of(side[directions == each], corpus_score) for each in np.unique(directions)]
        )
        for side in statistics
    ]
    shared = {(a.source, a.reference) for _, a, _ in pairs}
    return Contrast(
        sentences=sentences,
        left_out=sum((each.source, each.reference) not in shared for each in (*first, *second)),
        measure=METRIC_NAMES[scorer.measures[0]],
        scores=(runs[0].score, runs[1].score),
        interval=significance.difference(runs[1:], runs[:1]).sentence_interval,
        by_length=list(_by_length([_word_count(each.source) for each in sentences], statistics, corpus_score)),
    )


def _word_count(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in WORD.findall(text))


def _by_length(lengths: list[int], statistics: Any, corpus_score: Callable[[Any], float]) -> Iterator[dict[str, Any]]:
    """Groups of about equally many sentences, as BLEU on a handful of long ones would be mostly noise."""
    edges = np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS, method="lower")
    shortest_first = sorted(range(len(lengths)), key=lengths.__getitem__)
    for _, group in groupby(shortest_first, lambda index: int(np.searchsorted(edges, lengths[index]))):
        members = list(group)
        yield {
            "shortest": lengths[members[0]],
            "longest": lengths[members[-1]],
            "sentences": len(members),
            "scores": [corpus_score(side[members].sum(0).tolist()) for side in statistics],
        }
