"""Reads HTML into passages. Nothing is repaired or rewritten, so the output is as well-formed as the input.

html.parser is not used: it does not tell where in the text an event ends, and takes quadratic time on broken input.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from workers.base.language import Language
from workers.text.edits import Edit
from workers.text.html_attributes import ATTRIBUTE, Attributes
from workers.text.html_numbers import set_number
from workers.text.passages import OBJECT, Mark, Passage, pair_tags
from workers.text.protected import is_number
from workers.text.words import has_letters


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_BLOCKS = _names(
    "address article aside base blockquote body br button caption center col colgroup dd details dialog div dl dt "
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li link main menu "
    "meta nav noscript ol optgroup option p pre rp rt section select summary table tbody td template textarea tfoot "
    "th thead title tr ul"
)
_VOID = _names("area base br col embed hr img input link meta source track wbr")
_PICTURES = _names("img input embed iframe")
_RAW = _names("script style textarea xmp iframe")
_KEPT = _names("code pre kbd samp var svg math")
_END_OPTIONAL = _names("p li dd dt td th tr option")

# As in a browser, what is left unfinished runs to the end of the text.
_MARKUP = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))|<!\[CDATA\[.*?(?:]]>|\Z)|<(?:[!?]|/(?![a-zA-Z]))[^>]*+>?"
    rf"|<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?P<attributes>(?:[\s/]|{ATTRIBUTE.pattern})*+)>?",
    re.DOTALL,
)
_CHARACTER = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});|.", re.DOTALL)


class _Token(NamedTuple):
    kind: str  # text, open, close, void, or kept for a whole element that is left alone
    name: str
    start: int
    end: int
    wants_keeping: bool = False
    attributes: Attributes | None = None  # of an opening tag, unless they are to be left alone


class Page:
    def __init__(self, source: str, language: Language, target: Language) -> None:
        self.source, self._language = source, language
        self.passages: list[Passage] = []
        self.edits: list[Edit] = []
        self.spellings: dict[str, str] = {}  # the entities that the page uses, by their character
        self.unfinished = False  # a tag, comment or kept element runs to the end of the text
        run: list[_Token] = []
        for token in self._without_kept(self._tokens()):
            if token.attributes:
                self._read_attributes(token.attributes)
                self.edits += token.attributes.language_edits(target) if token.kind != "kept" else []
            if token.name in _BLOCKS or (token.kind == "kept" and self.unfinished):
                self._add_run(run)
                run = []
            else:
                run.append(token)
        self._add_run(run)

    def escape(self, text: str) -> str:
        return "".join(self.spellings.get(character) or html.escape(character, quote=False) for character in text)

    def _tokens(self) -> Iterator[_Token]:
        source, at = self.source, 0
        while match := _MARKUP.search(source, at):
            number = set_number(source, at, match.start())
            if at < (text_end := number.start if number else match.start()):
                yield _Token("text", "", at, text_end)
            if number:
                yield _Token(number.kind, "", number.start, at := number.end)
                continue
            name, at = (match["name"] or "").lower(), match.end()
            finished = match[0].endswith("-->" if match[0].startswith("<!--") else ">") or at < len(source)
            if match["slash"]:
                kind = "close"
            elif name in _RAW:
                closing = re.compile(rf"</{name}(?![^\s/>])[^>]*+>?", re.IGNORECASE).search(source, at)
                kind, at, finished = "void", closing.end() if closing else len(source), closing is not None
            else:
                kind = "void" if not name or name in _VOID or match[0].endswith("/>") else "open"
            if not finished or (match["name"] and match.end("attributes") == len(source)):
                self.unfinished = True
                yield _Token("kept", name, match.start(), len(source))
                return
            if kind == "close" or not name:
                yield _Token(kind, name, match.start(), at)
                continue
            attributes = Attributes(name, source, *match.span("attributes"))
            # A block's language is too often a template's default to be believed.
            is_foreign = name not in _BLOCKS and attributes.name_another_language(self._language)
            is_barred = attributes.forbid_translating or is_foreign
            wants_keeping = kind == "open" and (is_barred or name in _KEPT)
            yield _Token(kind, name, match.start(), at, wants_keeping, None if is_barred else attributes)
        if at < len(source):
            yield _Token("text", "", at, len(source))

    def _without_kept(self, tokens: Iterator[_Token]) -> Iterator[_Token]:
        """A kept element becomes one token. Left open, it ends with the element around it."""
        outer: Counter[str] = Counter()
        inner: Counter[str] = Counter()
        kept = None
        for token in tokens:
            if kept and _ends_implicitly(kept, token, inner, outer):
                yield _Token("kept", "p", kept.start, token.start)
                kept = None
            if not kept and token.wants_keeping:
                kept, inner = token, Counter()
            depths = inner if kept else outer
            depths[token.name] = max(0, depths[token.name] + (token.kind == "open") - (token.kind == "close"))
            if not kept:
                yield token
            elif not inner[kept.name]:
                yield _Token("kept", kept.name, kept.start, token.end, attributes=kept.attributes)
                kept = None
        if kept:
            self.unfinished = True
            yield _Token("kept", kept.name, kept.start, len(self.source))

    def _read_attributes(self, attributes: Attributes) -> None:
        for value in attributes.prose():
            quote = self.source[value.end] if value.is_quoted else '"'
            if quote in value.text:
                continue
            entity = html.escape(quote)
            self._add_passage([_Token("text", "", value.start, value.end)], partial(self._escape_value, quote, entity))
            if not value.is_quoted:  # its translation may have a space
                self.edits += [Edit(value.start, value.start, quote), Edit(value.end, value.end, quote)]

    def _escape_value(self, quote: str, entity: str, text: str) -> str:
        return self.escape(text).replace(quote, entity)

    def _add_run(self, run: list[_Token]) -> None:
        """Of inline elements and text. It is one passage, unless it is a row of items such as a menu's links."""
        texts = [self.source[token.start : token.end] if token.kind == "text" else "" for token in run]
        depths = accumulate((token.name == "a") * ((token.kind == "open") - (token.kind == "close")) for token in run)
        has_own_words = any(
            depth <= 0 and has_letters(html.unescape(t)) for depth, t in zip(depths, texts, strict=True)
        )
        start, before, closed, opening = 0, "", "", None
        for index, (token, text) in enumerate(zip(run, texts, strict=True)):
            if token.kind == "open" and opening is None and token.name == closed:
                opening = index
            elif token.kind == "close" and token.name in ("a", "span", "label"):
                closed = token.name
            elif has_letters(text := html.unescape(text)):
                if opening is not None and _are_items(closed, before, text, has_own_words):
                    self._add_passage(run[start:opening], self.escape)
                    start = opening
                before, closed, opening = text, "", None
            elif text:
                before += text
        self._add_passage(run[start:], self.escape)

    def _add_passage(self, run: list[_Token], escape: Callable[[str], str]) -> None:
        characters: list[tuple[str, int, int]] = []
        marks: list[Mark] = []
        tags: list[tuple[str, Mark]] = []
        for kind, name, start, end, *_ in run:
            at = len(characters)
            if kind == "text":
                self._read_text(start, end, characters, marks)
            elif kind == "kept" or name in _PICTURES:
                characters.append((OBJECT, start, end))
                marks.append(Mark("placeholder" if kind == "kept" else "sign", at, at + 1, (start, end)))
                marks[-1].is_number = _is_a_number(name, self.source[start:end])
            elif kind == "void":
                marks.append(Mark("sign", at, at, (start, end)))
            else:
                marks.append(Mark("open" if kind == "open" else "close", at, at, (start, end)))
                tags.append((name, marks[-1]))
        pair_tags(tags)
        if characters:
            text, starts, ends = zip(*characters, strict=True)
            self.passages.append(Passage("".join(text), starts, ends, marks, escape))

    def _read_text(self, start: int, end: int, characters: list[tuple[str, int, int]], marks: list[Mark]) -> None:
        for match in _CHARACTER.finditer(self.source, start, end):
            written, at = match[0], len(characters)
            if written in " \t\n\r\f":
                if not characters or characters[-1][0] != " ":
                    characters.append((" ", *match.span()))
                continue
            read = html.unescape(written) or "\ufffd"
            if len(written) > 1 and read != written:
                around = self.source[match.start() - 1 : match.start()] + self.source[match.end() : match.end() + 1]
                category = unicodedata.category(read[0])
                if read.isspace():
                    marks.append(Mark("sign", at, at + len(read), match.span()))
                elif (category[0] == "S" or read == "&") and not (len(around) == 2 and around.isalnum()):
                    marks.append(Mark("symbol", at, at + len(read), match.span()))
                elif len(read) == 1:
                    self.spellings.setdefault(read, written)
            characters += [(character, *match.span()) for character in read]


def _is_a_number(element: str, kept: str) -> bool:
    if element != "var":
        return not element and not kept[0].isalpha()
    shown = _MARKUP.sub("", kept)
    return shown.isdecimal() or is_number(shown)


def _are_items(element: str, before: str, after: str, has_own_words: bool) -> bool:
    """As in `<a>Home</a><a>About</a>`. An editor also cuts a sentence into spans, even in the middle of a word."""
    touch, is_new = not (before[-1:].isspace() or after[0].isspace()), after.lstrip()[0].isupper()
    if element == "span":
        return touch and is_new and before[-1:].isalnum() and not before[-1:].isupper()
    return touch or (is_new and not has_own_words)


def _ends_implicitly(kept: _Token, token: _Token, inner: Counter[str], outer: Counter[str]) -> bool:
    if token.kind == "close":
        return not inner[token.name] and outer[token.name] > 0
    nested = any(inner[name] for name in ("ul", "ol", "dl", "table"))
    return token.kind == "open" and token.name == kept.name and kept.name in _END_OPTIONAL and not nested
