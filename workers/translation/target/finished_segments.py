"""Turns the drafts of one segment into that segment's translation."""

from workers.text.sentences import may_be_several
from workers.translation.results import LIMIT_WARNING, SHORT_WARNING, UNKNOWN_WARNING, Candidate, Translation
from workers.translation.target.alignment import Draft
from workers.translation.target.restoration import restore

# A translation is suspect if it has under a quarter of its source's subwords, and is short by more than this many.
SHORT_RATIO, SHORT_MARGIN = 4, 20
# Or under this share of them, if its source may be two sentences.
SHARE_OF_SEVERAL = 0.7


def finish(drafts: list[Draft], unknown_id: int) -> Translation:
    restored = [restore(draft, draft.plan.request.alignments and not rank) for rank, draft in enumerate(drafts)]
    hypotheses, best, segment = [draft.hypothesis for draft in drafts], restored[0], drafts[0].segment
    candidates = [Candidate(r.text, h.score, h.log_probability) for r, h in zip(restored, hypotheses, strict=True)]
    source, target = len(segment.ids), len(hypotheses[0].ids)
    is_short = source > SHORT_RATIO * target and source > target + SHORT_MARGIN
    doubts = {
        LIMIT_WARNING: hypotheses[0].hit_limit,
        SHORT_WARNING: not best.text
        or is_short
        or (target < SHARE_OF_SEVERAL * source and may_be_several(segment.text)),
        UNKNOWN_WARNING: unknown_id in segment.ids,
    }
    warnings = best.warnings + [warning for warning, applies in doubts.items() if applies]
    return Translation(candidates, warnings, target, best.pairs, [each.copies for each in restored])
