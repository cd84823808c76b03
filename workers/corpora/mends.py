"""What a reader may change in a pair that it keeps."""

from collections.abc import Mapping
from enum import StrEnum


class Mend(StrEnum):
    FORMATTING = "formatting_removed"
    BREAK = "break_made_space"
    PLACEHOLDER = "code_made_placeholder"
    UNKNOWN_CODE = "unknown_code_removed"
    EMBEDDED_TEXT = "embedded_text_removed"
    DELETION = "tracked_deletion_removed"
    CONTROL = "control_character_replaced"
    APOSTROPHE = "guarding_apostrophe_removed"


def skipped_and_mended(counts: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
    """Sorts a reader's counts into entries that gave no pair, and pairs that were changed."""
    skipped = {reason: count for reason, count in counts.items() if not isinstance(reason, Mend)}
    return skipped, {mend.value: counts[mend] for mend in Mend if mend in counts}


def described(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts.items())
