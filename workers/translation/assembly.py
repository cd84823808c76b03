"""Puts the translated segments of a request back between the parts that are copied."""

import re

from model.search import Hypothesis
from model.transformer import Transformer
from workers.data.tokenizer import Tokenizer
from workers.translation.alignment import Draft
from workers.translation.planning import Plan
from workers.translation.restoring import restore
from workers.translation.results import (
    LIMIT_WARNING,
    SHORT_WARNING,
    UNKNOWN_WARNING,
    Candidate,
    Translation,
    WordPair,
)
from workers.translation.segments import Segment
from workers.translation.strings import is_blank
from workers.translation.words import space_between

# A translation is suspect if it has under a quarter of its source's subwords, and is short by more than this many.
SHORT_RATIO, SHORT_MARGIN = 4, 20

_NOT_LINE_BREAKS = re.compile("[^\r\n]+")


def assemble(plan: Plan, found: list[list[Hypothesis]], network: Transformer, tokenizer: Tokenizer) -> Translation:
    """`found` has each segment's hypotheses. The request's nth candidate is made of every segment's nth."""
    request, text = plan.request, plan.request.text
    pairs: list[WordPair] | None = [] if request.alignments else None
    if not plan.segments and is_blank(text):
        return Translation([Candidate(_NOT_LINE_BREAKS.sub("", text), 0.0, 0.0)], [], 0, pairs)
    candidates, warnings = [], list(plan.warnings)
    searched = [hypotheses for segment, hypotheses in zip(plan.segments, found, strict=True) if not segment.given]
    for rank in range(min(map(len, searched), default=1)):
        parts, length, at = [], 0, int(text.startswith("\ufeff"))
        for segment, hypotheses in zip(plan.segments, found, strict=True):
            hypothesis = hypotheses[min(rank, len(hypotheses) - 1)]
            restored = restore(
                Draft(network, tokenizer, segment, hypothesis.ids), plan, request.alignments and not rank
            )
            between = text[at : segment.origin[0]]
            if parts and not between:  # Chinese has no space between sentences, but its translation may need one
                between = space_between(parts[-1], restored.text)
            length += len(between)
            if rank == 0:
                warnings += restored.warnings + _doubts(segment, hypothesis, restored.text, tokenizer)
                if pairs is not None:
                    pairs += [WordPair(p.source, (p.target[0] + length, p.target[1] + length)) for p in restored.pairs]
            parts += [between, restored.text]
            length, at = length + len(restored.text), segment.origin[1]
        score = sum(hypotheses[rank].score for hypotheses in searched)
        log_probability = sum(hypotheses[rank].log_probability for hypotheses in searched)
        candidates.append(Candidate("".join(parts) + text[at:], score, log_probability))
    tokens = sum(len(hypotheses[0].ids) for hypotheses in found)
    return Translation(candidates, list(dict.fromkeys(warnings)), tokens, pairs)


def _doubts(segment: Segment, hypothesis: Hypothesis, text: str, tokenizer: Tokenizer) -> list[str]:
    source, target = len(segment.ids), len(hypothesis.ids)
    doubts = {
        LIMIT_WARNING: hypothesis.hit_limit,
        SHORT_WARNING: not text or (source > SHORT_RATIO * target and source > target + SHORT_MARGIN),
        UNKNOWN_WARNING: tokenizer.unknown_id in segment.ids,
    }
    return [warning for warning, applies in doubts.items() if applies]
