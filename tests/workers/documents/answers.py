"""Answers a document's requests without a translator."""

import html

from hypothesis import strategies as st

from workers.documents.document import Document
from workers.translation.results import Candidate, Translation

_SYNTAX = [*"\"'\\<>&#*_`~[](){}|:;,.-+=!?@%$/ ", "  ", "]]>", "-->", "&amp;", "<b>", "1.", "no", "ü", "犬", "🐕", "x"]
# What a model might write, made of the characters that formats care about.
AWKWARD = st.lists(st.sampled_from(_SYNTAX), min_size=1, max_size=8).map("".join).filter(lambda s: s == s.strip())


def result(text, warnings=()):
    return Translation([Candidate(text, 0.0, 0.0)], list(warnings))


def with_word(content, name, word, new):
    """The document, translated by changing this one word."""
    document = Document(content.encode() if isinstance(content, str) else content, name, "en", "de")
    texts = [r.text.replace(word, html.escape(new, False) if r.format == "html" else new) for r in document.requests]
    written = document.write(list(map(result, texts))).content
    return written.decode() if isinstance(content, str) else written
