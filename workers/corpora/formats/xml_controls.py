"""The characters that XML forbids and translators' tools write all the same, most often as they came from Word."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from workers.base.pair import Pair
from workers.corpora.formats.placeholders import would_join_words
from workers.corpora.mends import Mend

# Unicode keeps 32 code points from here on for a program's own use. They carry the 32 controls past the parser.
_STAND_INS = 0xFDD0
_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f"
_RAW = re.compile(f"[{_CONTROLS}\ufffe\uffff]")
_REFERENCES = re.compile(r"(?:&#(?:x[0-9A-Fa-f]{1,8}|[0-9]{1,8});)++")
_STRAY = re.compile(f"([ {_CONTROLS}\ufdd0-\ufdef]++)")
_ANY_STRAY = re.compile(f"[{_CONTROLS}\ufdd0-\ufdef]")
_BREAKS = {0x0B, 0x0C, 0x0E}  # of a line, a page and a column
_HARD_HYPHEN, _SOFT_HYPHEN = 0x1E, 0x1F
_MAX_HELD = 2**16  # characters without the end of a tag


def made_legal(pieces: Iterable[str]) -> Iterator[str]:
    """The same XML, with stand-ins for what a parser would refuse."""
    held = ""
    for piece in pieces:
        # No character reference runs across the end of a tag.
        held += piece
        end = held.rfind(">") + 1 or (len(held) if len(held) > _MAX_HELD else 0)
        yield _legal(held[:end])
        held = held[end:]
    # After the last tag not even a stand-in is allowed. Padding and DOS's end-of-file mark stand there.
    yield _RAW.sub("", held)


def mended(pair: Pair, counts: Counter[str]) -> Pair:
    if not _ANY_STRAY.search(pair.source) and not _ANY_STRAY.search(pair.target):
        return pair
    counts[Mend.CONTROL] += 1
    return Pair(_STRAY.sub(_replacement, pair.source), _STRAY.sub(_replacement, pair.target), pair.line)


def _legal(text: str) -> str:
    return _RAW.sub(lambda raw: _stand_in(ord(raw[0])), _REFERENCES.sub(_legal_references, text))


def _legal_references(run: re.Match[str]) -> str:
    numbers = [int(digits[1:], 16) if digits[0] == "x" else int(digits) for digits in run[0][2:-1].split(";&#")]
    characters = "".join(chr(number) if number <= 0x10FFFF else "\uffff" for number in numbers)
    # Java and .NET write an emoji as its two halves in UTF-16.
    whole = characters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if whole == characters and not _RAW.search(whole):
        return run[0]
    return "".join(_stand_in(ord(c)) if _RAW.match(c) else f"&#{ord(c)};" for c in whole)


def _stand_in(number: int) -> str:
    return chr(_STAND_INS + (number if number < 32 else 0))


def _replacement(run: re.Match[str]) -> str:
    controls = {ord(character) % _STAND_INS for character in run[0] if character != " "}
    if not controls:
        return run[0]
    if _HARD_HYPHEN in controls:
        return _ANY_STRAY.sub("-", run[0])
    before, after = run.string[max(run.start() - 1, 0) : run.start()], run.string[run.end() : run.end() + 1]
    is_gap = " " in run[0] or controls & _BREAKS or (controls != {_SOFT_HYPHEN} and would_join_words(before, after))
    return " " if is_gap else ""
