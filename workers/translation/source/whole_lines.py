"""A line as one segment, which is how test sets are scored."""

from model.search.hypotheses import Hypothesis
from workers.text.string_checks import is_blank
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer
from workers.translation.results import LIMIT_WARNING, SPLIT_WARNING, UNKNOWN_WARNING, Candidate, Translation
from workers.translation.source.segments import encode_line


def line_parts(tokenizer: Tokenizer, text: str, limit: int) -> list[list[list[int]]]:
    """By line, then by part: none for a blank line, and several for an over-long one."""
    lines = text.split("\n")
    return [[] if is_blank(line) else _split_to_fit(tokenizer, encode_line(tokenizer, line), limit) for line in lines]


def join_lines(tokenizer: Tokenizer, plan: list[list[list[int]]], found: list[list[list[Hypothesis]]]) -> Translation:
    """Both lists go by line, then by part."""
    parts = [hypotheses for line in found for hypotheses in line]
    candidates = []
    for rank in range(min(map(len, parts), default=1)):
        lines = [" ".join(tokenizer.decode(part[rank].ids).strip() for part in line) for line in found]
        score = sum(hypotheses[rank].score for hypotheses in parts)
        log_probability = sum(hypotheses[rank].log_probability for hypotheses in parts)
        candidates.append(Candidate("\n".join(lines), score, log_probability))
    doubts = {
        SPLIT_WARNING: any(len(line) > 1 for line in plan),
        LIMIT_WARNING: any(hypotheses[0].hit_limit for hypotheses in parts),
        UNKNOWN_WARNING: any(tokenizer.unknown_id in ids for line in plan for ids in line),
    }
    tokens = sum(len(hypotheses[0].ids) for hypotheses in parts)
    return Translation(candidates, [warning for warning, applies in doubts.items() if applies], tokens)


def _split_to_fit(tokenizer: Tokenizer, ids: list[int], limit: int) -> list[list[int]]:
    """Runs of at most `limit` tokens, cut between words where there is a space to cut at."""
    parts, start = [], 0
    while len(ids) - start > limit:
        cuts = range(start + limit, start, -1)
        cut = next((at for at in cuts if tokenizer.piece(ids[at]).startswith(SPACE_MARK)), start + limit)
        parts.append(ids[start:cut])
        start = cut
    return [*parts, ids[start:]]
