"""A subtitle's line: the tags and dashes that frame it, and the words that are dealt back to it."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from workers.documents.passages import Passages
from workers.documents.pieces import Code, Piece, merged, partners, words_in

_TAG = re.compile(r"(</?[a-zA-Z][^<>]*+>|<\d[\d:.]++>|\{(?:\\|[a-zA-Z]:)[^{}]*+\})")
_ELEMENT = re.compile(r"<(/?)([a-zA-Z]+)")
_LEAD = re.compile(r"(?:\s|[-–—](?!\d)|[♪♫]|>>)*+")
_NEW_VOICE = re.compile(r"[-–—]|>>|&gt;&gt;")
_LABEL = re.compile(r"[\[(]|[A-Z][A-Z .]++:")
_ENDED = re.compile(r"[.!?…。！？؟।:\])♪♫][\"'”’»」]?$")


@dataclass
class Line:
    number: int
    lead: str
    pieces: list[Piece]
    trail: str
    is_changed: bool = False

    @property
    def is_timed(self) -> bool:
        """Its words have times of their own, which must stay in their cue."""
        return any(isinstance(piece, Code) and piece.content[1].isdigit() for piece in self.pieces)


def cue_lines(rows: dict[int, str], is_vtt: bool) -> list[Line]:
    read = {number: _pieces(row, is_vtt) for number, row in rows.items()}
    paired = partners(piece for pieces in read.values() for piece in pieces)
    spans = {number: _worded_span(pieces) for number, pieces in read.items()}
    leading = {piece for number, pieces in read.items() for piece in pieces[: spans[number][0]]}
    trailing = {piece for number, pieces in read.items() for piece in pieces[spans[number][1] :]}

    def is_frame(piece: Piece, other_edge: set[Piece]) -> bool:
        return isinstance(piece, str) or piece not in paired or paired[piece] in other_edge

    lines = []
    for number, pieces in read.items():
        first, last = spans[number]
        first = next((at for at in range(first) if not is_frame(pieces[at], trailing)), first)
        last = next((at + 1 for at in range(len(pieces) - 1, last - 1, -1) if not is_frame(pieces[at], leading)), last)
        for piece in pieces[first:last]:
            if isinstance(piece, Code) and piece not in paired:
                piece.kind = "sign"
        lead, trail = _spelled(pieces[:first], is_vtt), _spelled(pieces[last:], is_vtt)
        lines.append(Line(number, lead, merged(pieces[first:last]), trail))
    return lines


def goes_on(before: Line, line: Line, in_one_cue: bool) -> bool:
    ending, opening = words_in(before.pieces).strip(), words_in(line.pieces).strip()
    voices = [re.findall(r"<v[ .][^>]*", each.lead) for each in (before, line)]
    if not ending or not opening or (voices[1] and voices[0] != voices[1]):
        return False
    if _NEW_VOICE.search(_TAG.sub("", line.lead)) or _LABEL.match(opening):
        return False
    if opening[0].islower():
        return True
    # A caption such as "London, 1945" has no full stop either.
    is_caption = opening[0].isupper() and not (ending.split()[-1].islower() or ending[-1] == "," or opening.isupper())
    return not _ENDED.search(ending) and (in_one_cue or not is_caption)


def translate_lines(lines: list[Line], passages: Passages) -> None:
    pieces = [piece for line in lines for piece in ("\n", *line.pieces)][1:]
    translation = passages.marked(pieces, f"line {lines[0].number}")
    if translation is pieces:
        return
    dealt: list[list[Piece]] = [[]]
    for piece in translation:
        first, *others = piece.split("\n") if isinstance(piece, str) else [piece]
        dealt[-1].append(first)
        dealt += [[other] for other in others]
    for line, own in zip(lines, dealt, strict=True):
        line.pieces, line.is_changed = own, True


def written_cues(cues: list[list[Line]], is_vtt: bool) -> Iterator[str]:
    """A tag whose words were dealt to two cues is closed in one, and opened again in the next."""
    opened: list[Code] = []
    last_words = ""
    for lines in cues:
        if not any(words_in(line.pieces).strip() for line in lines) and lines[0].is_changed:
            lines[0].pieces.append(last_words)  # with fewer words than cues, the last ones stay on the screen
        rows: list[str] = []
        lines[0].pieces[:0] = opened
        opened = []
        for line in lines:
            for code in (piece for piece in line.pieces if isinstance(piece, Code)):
                opened = [*opened, code] if code.kind == "open" else opened[:-1] if code.kind == "close" else opened
            closing = "".join(f"</{code.name}>" for code in reversed(opened)) if line is lines[-1] else ""
            row, words = line.lead + _spelled(line.pieces, is_vtt) + closing + line.trail, words_in(line.pieces).strip()
            # An empty line would end the cue.
            rows += [rows.pop() + row] if rows and line.is_changed and not words else [row]
            last_words = words or last_words
        yield "\n".join(filter(str.strip, rows))


def _pieces(row: str, is_vtt: bool) -> list[Piece]:
    """With the spaces, dashes and notes at the edges of each text apart from its words."""
    pieces: list[Piece] = []
    for index, part in enumerate(_TAG.split(row)):
        if index % 2:
            element = _ELEMENT.match(part)
            pieces.append(
                Code("close" if element[1] else "open", part, element[2].lower()) if element else Code("sign", part)
            )
        else:
            text = html.unescape(part).replace("\n", " ") if is_vtt else part
            start = _LEAD.match(text).end()  # type: ignore[union-attr]
            end = max(start, len(text.rstrip(" \t♪♫")))
            pieces += filter(None, (text[:start], text[start:end], text[end:]))
    return pieces


def _worded_span(pieces: list[Piece]) -> tuple[int, int]:
    worded = [at for at, piece in enumerate(pieces) if isinstance(piece, str) and not _LEAD.fullmatch(piece)]
    return (worded[0], worded[-1] + 1) if worded else (len(pieces), len(pieces))


def _spelled(pieces: list[Piece], is_vtt: bool) -> str:
    def escaped(text: str) -> str:
        # SRT has no escapes, so what would read as a tag or as times is changed.
        if not is_vtt:
            return _TAG.sub(lambda tag: f"‹{tag[0][1:-1]}›", text).replace("-->", "→")
        return html.escape(text, quote=False)

    return "".join(escaped(piece) if isinstance(piece, str) else piece.content for piece in pieces)
