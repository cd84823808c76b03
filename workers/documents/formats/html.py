"""An HTML page, which the translator reads as it is."""

import re
from contextlib import suppress

from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile

_META_CHARSET = re.compile(r"""<meta\s[^>]*charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def translated(file: SourceFile, passages: Passages) -> bytes:
    return encoded_page(passages.html(file.exact_text, "the page"), file.exact_text)


def encoded_page(translation: str, source: str) -> bytes:
    return translation.encode(_declared_charset(source), "xmlcharrefreplace")


def _declared_charset(page: str) -> str:
    """The tag that declares it is copied, so it must stay true. As in a browser, only one that extends ASCII counts."""
    declared = _META_CHARSET.search(page[:4096])
    with suppress(LookupError, UnicodeError):
        if declared and "<a".encode(declared[1]) == b"<a":
            return declared[1]
    return "utf-8"
