"""The mark before a menu item's key, as in "Save _As" and "E&xit". A model could not read a word with one in it."""

import re
from collections.abc import Iterable

from workers.text.protected import blank_protected

MAX_LABEL_CHARACTERS = 80

# At a word's start, or inside a capitalised one. So neither user_id nor AT&T has one, and nor has &amp;.
_MARKED = re.compile(r"(?:(?<![^\s(\-])|(?<!\S)[A-Z][a-z]*+(?=[_&][a-z]))([_&][^\W\d_])(?!\w*;)")
_SURELY_MARKED = re.compile(r"(?<![^\s(\-])(?:_[A-Z]|[A-Z][a-z]*_[a-z])")


def marks_in(labels: Iterable[str]) -> str:
    """`_id` may be a name. An underscore marks keys only in a catalogue that also has one at a capitalised word."""
    return "&_" if any(map(_SURELY_MARKED.search, labels)) else "&"


def without_accelerator(label: str, marks: str) -> tuple[str, str]:
    """The label, and its mark with the key."""
    found = _MARKED.search(label) if len(label) <= MAX_LABEL_CHARACTERS else None
    if not found or found[1][0] not in marks or label.count(found[1][0]) > 1:
        return label, ""
    return label[: found.start(1)] + label[found.start(1) + 1 :], found[1]


def with_accelerator(label: str, accelerator: str) -> str:
    """On the same letter, or else on the first that has capitals. In other scripts the key follows in brackets."""
    if not accelerator:
        return label
    mark, key = accelerator[0], accelerator[1]
    label = label.replace(mark, 2 * mark)
    words = re.sub("<[^<>]*>", lambda tag: " " * len(tag[0]), blank_protected(label))
    places = [at for at, letter in enumerate(words) if letter.lower() != letter.upper()]
    if not places:
        return f"{label}({mark}{key.upper()})"
    at = next((at for at in places if words[at].lower() == key.lower()), places[0])
    return label[:at] + mark + label[at:]
