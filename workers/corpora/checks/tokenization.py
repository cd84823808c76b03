"""Whether a corpus has been through a tokeniser, judged from a sample. A model trained on it writes that way too."""

from collections.abc import Sequence

import regex

from workers.base.pair import Pair, excerpt

_MIN_SHARE = 0.2
_SUBWORDS = regex.compile(r"\w@@ |(?:^| )▁\w")
_HAN_OR_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
# French has a space before ? ! : and ; by right, so only the full stop and the comma tell.
_TOKENIZED = regex.compile(
    rf"\w [,.] (?!\.)|[^.] \.$| @-@ | &(?:apos|quot);|{_HAN_OR_KANA} [，。、]|(?: {_HAN_OR_KANA}{{1,3}}){{4}} "
)
_NATURAL = regex.compile(rf"\w, |\w[.?!]$|{_HAN_OR_KANA}[，。、]")


def tokenized_sides(sample: Sequence[Pair]) -> dict[str, str]:
    """A warning for each side that is tokenised."""
    warnings = {}
    for index, side in enumerate(("source", "target")):
        texts = {text[:1000]: pair.line for pair in reversed(sample) if (text := pair[:2][index])}
        split = [
            (line, text)
            for text, line in texts.items()
            if _SUBWORDS.search(text) or (_TOKENIZED.search(text) and not _NATURAL.search(text))
        ]
        natural = sum(bool(_NATURAL.search(text)) for text in texts)
        has_subwords = sum(bool(_SUBWORDS.search(text)) for _, text in split) > _MIN_SHARE * len(texts)
        if has_subwords or len(split) > max(natural, _MIN_SHARE * len(texts)):
            line, text = min(split)
            warnings[side] = (
                f"The {side} side is already tokenised{' into subwords' if has_subwords else ''}, as on line {line}: "
                f"'{excerpt(text, 60)}'. The model will {'write' if index else 'expect'} such text, and its BLEU "
                "cannot be compared with others'. Use the corpus as it was before, or detokenise it."
            )
    return warnings
