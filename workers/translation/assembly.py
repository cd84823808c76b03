"""Puts the translated segments of a request back between the parts that are copied. It needs no PyTorch."""

import re
from collections.abc import Sequence

from workers.translation.planning import Plan
from workers.translation.results import Candidate, Translation, WordPair
from workers.translation.strings import is_blank
from workers.translation.words import space_between

_NOT_LINE_BREAKS = re.compile("[^\r\n]+")


def assemble(plan: Plan, translations: Sequence[Translation]) -> Translation:
    """From a translation of each segment. The request's nth candidate is made of every segment's nth."""
    text, aligned = plan.request.text, plan.request.alignments
    if not plan.segments and is_blank(text):
        return Translation([Candidate(_NOT_LINE_BREAKS.sub("", text), 0.0, 0.0)], [], 0, [] if aligned else None)
    segments = list(zip(plan.segments, translations, strict=True))
    candidates: list[Candidate] = []
    pairs: list[WordPair] = []
    for rank in range(min((len(own.candidates) for segment, own in segments if not segment.given), default=1)):
        chosen = [own.candidates[0 if segment.given else rank] for segment, own in segments]
        parts: list[str] = []
        length, at = 0, int(text.startswith("\ufeff"))
        for (segment, own), candidate in zip(segments, chosen, strict=True):
            between = text[at : segment.origin[0]]
            if parts and not between:  # Chinese has no space between sentences, but its translation may need one
                between = space_between(parts[-1], candidate.text)
            length += len(between)
            if rank == 0:
                pairs += [
                    WordPair(p.source, (p.target[0] + length, p.target[1] + length)) for p in own.alignments or []
                ]
            parts += [between, candidate.text]
            length, at = length + len(candidate.text), segment.origin[1]
        score, log_probability = sum(each.score for each in chosen), sum(each.log_probability for each in chosen)
        candidates.append(Candidate("".join(parts) + text[at:], float(score), float(log_probability)))
    warnings = list(dict.fromkeys([*plan.warnings, *(warning for own in translations for warning in own.warnings)]))
    return Translation(candidates, warnings, sum(own.tokens for own in translations), pairs if aligned else None)
