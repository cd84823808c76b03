"""Turns the search's hypotheses for one segment into that segment's translation."""

from model.search import Hypothesis
from model.transformer import Transformer
from workers.data.tokenizer import Tokenizer
from workers.translation.alignment import Draft
from workers.translation.planning import Plan
from workers.translation.restoring import restore
from workers.translation.results import LIMIT_WARNING, SHORT_WARNING, UNKNOWN_WARNING, Candidate, Translation
from workers.translation.segments import Segment

# A translation is suspect if it has under a quarter of its source's subwords, and is short by more than this many.
SHORT_RATIO, SHORT_MARGIN = 4, 20


def finish(
    plan: Plan, segment: Segment, hypotheses: list[Hypothesis], network: Transformer, tokenizer: Tokenizer
) -> Translation:
    restored = [
        restore(Draft(network, tokenizer, segment, hypothesis.ids), plan, plan.request.alignments and not rank)
        for rank, hypothesis in enumerate(hypotheses)
    ]
    candidates = [Candidate(r.text, h.score, h.log_probability) for r, h in zip(restored, hypotheses, strict=True)]
    best, source, target = restored[0], len(segment.ids), len(hypotheses[0].ids)
    doubts = {
        LIMIT_WARNING: hypotheses[0].hit_limit,
        SHORT_WARNING: not best.text or (source > SHORT_RATIO * target and source > target + SHORT_MARGIN),
        UNKNOWN_WARNING: tokenizer.unknown_id in segment.ids,
    }
    warnings = best.warnings + [warning for warning, applies in doubts.items() if applies]
    return Translation(candidates, warnings, target, best.pairs)
