"""Reads HTML into passages. Nothing is repaired or rewritten, so the output is as well-formed as the input.

html.parser is not used: it does not tell where in the text an event ends, and takes quadratic time on broken input.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from workers.translation.passages import OBJECT, Mark, Passage


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_BLOCKS = _names(
    "address article aside base blockquote body br button caption center col colgroup dd details dialog div dl dt "
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li link main menu "
    "meta nav noscript ol optgroup option p pre rp rt section select summary table tbody td template textarea tfoot "
    "th thead title tr ul"
)
_VOID = _names("area base br col embed hr img input link meta source track wbr")
_RAW = _names("script style textarea xmp iframe")
_KEPT = _names("code pre kbd samp var svg math")
_END_OPTIONAL = _names("p li dd dt td th tr option")

_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?""")
# As in a browser, what is left unfinished runs to the end of the text.
_MARKUP = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))|<!\[CDATA\[.*?(?:]]>|\Z)|<(?:[!?]|/(?![a-zA-Z]))[^>]*+>?"
    rf"|<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?P<attributes>(?:[\s/]|{_ATTRIBUTE.pattern})*+)>?",
    re.DOTALL,
)
# Read as text, a footnote's number would join the word or full stop before it.
_FOOTNOTE = re.compile(r"(<a\s[^<>]*+>)?[\d\[\]*†‡,–-]{1,12}(?(1)</a>)</sup>", re.IGNORECASE)
_CHARACTER = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});|.", re.DOTALL)


class _Token(NamedTuple):
    kind: str  # text, open, close, void, or kept for a whole element that is left alone
    name: str
    start: int
    end: int
    wants_keeping: bool = False


class Page:
    def __init__(self, source: str) -> None:
        self.source = source
        self.passages: list[Passage] = []
        self.spellings: dict[str, str] = {}  # the entities that the page uses, by their character
        self.unfinished = False  # a tag, comment or kept element runs to the end of the text
        run: list[_Token] = []
        for token in self._without_kept(self._tokens()):
            if token.name in _BLOCKS or (token.kind == "kept" and self.unfinished) or self._abuts(run, token):
                self._add_passage(run)
                run = []
            if token.name not in _BLOCKS and not (token.kind == "kept" and self.unfinished):
                run.append(token)
        self._add_passage(run)

    def escape(self, text: str) -> str:
        return "".join(self.spellings.get(character) or html.escape(character, quote=False) for character in text)

    def _tokens(self) -> Iterator[_Token]:
        source, at = self.source, 0
        while match := _MARKUP.search(source, at):
            if at < match.start():
                yield _Token("text", "", at, match.start())
            name, at = (match["name"] or "").lower(), match.end()
            finished = match[0].endswith("-->" if match[0].startswith("<!--") else ">") or at < len(source)
            if match["slash"]:
                kind = "close"
            elif name in _RAW:
                closing = re.compile(rf"</{name}(?![^\s/>])[^>]*+>?", re.IGNORECASE).search(source, at)
                kind, at, finished = "void", closing.end() if closing else len(source), closing is not None
            elif name == "sup" and (footnote := _FOOTNOTE.match(source, at)):
                kind, at = "void", footnote.end()
            else:
                kind = "void" if not name or name in _VOID or match[0].endswith("/>") else "open"
            if not finished or (match["name"] and match.end("attributes") == len(source)):
                self.unfinished = True
                yield _Token("kept", name, match.start(), len(source))
                return
            yield _Token(kind, name, match.start(), at, kind == "open" and _wants_keeping(name, match["attributes"]))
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
                yield _Token("kept", kept.name, kept.start, token.end)
                kept = None
        if kept:
            self.unfinished = True
            yield _Token("kept", kept.name, kept.start, len(self.source))

    def _abuts(self, run: list[_Token], token: _Token) -> bool:
        """Like the links of a menu, `<a>Home</a><a>About</a>`, which are not one word."""
        if token.kind != "open" or not run or run[-1].kind != "close":
            return False
        return run[-1].name == token.name and token.name in ("a", "span", "label")

    def _add_passage(self, run: list[_Token]) -> None:
        characters: list[tuple[str, int, int]] = []
        marks: list[Mark] = []
        opened: list[tuple[str, Mark]] = []
        for kind, name, start, end, _ in run:
            at = len(characters)
            if kind == "text":
                self._read_text(start, end, characters, marks)
            elif kind == "kept":
                characters.append((OBJECT, start, end))
                marks.append(Mark("placeholder", at, at + 1, (start, end)))
            elif kind == "void":
                marks.append(Mark("sign", at, at, (start, end)))
            elif kind == "open":
                marks.append(Mark("open", at, at, (start, end)))
                opened.append((name, marks[-1]))
            else:
                marks.append(Mark("close", at, at, (start, end)))
                if opened and opened[-1][0] == name:
                    _, opening = opened.pop()
                    opening.partner, marks[-1].partner = marks[-1], opening
                else:
                    opened.clear()
        if characters:
            text, starts, ends = zip(*characters, strict=True)
            self.passages.append(Passage("".join(text), starts, ends, marks))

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


def _wants_keeping(name: str, attributes: str) -> bool:
    values = {match[1].lower(): "".join(match.groups("")[1:]).lower() for match in _ATTRIBUTE.finditer(attributes)}
    return name in _KEPT or values.get("translate") == "no" or "notranslate" in values.get("class", "").split()


def _ends_implicitly(kept: _Token, token: _Token, inner: Counter[str], outer: Counter[str]) -> bool:
    if token.kind == "close":
        return not inner[token.name] and outer[token.name] > 0
    nested = any(inner[name] for name in ("ul", "ol", "dl", "table"))
    return token.kind == "open" and token.name == kept.name and kept.name in _END_OPTIONAL and not nested
