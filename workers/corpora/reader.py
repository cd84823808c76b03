"""The one way from a corpus's files to its pairs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from itertools import islice
from pathlib import Path

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair
from workers.corpora.corpus_config import ReadOptions, Request, option
from workers.corpora.formats import wmt_sgml
from workers.corpora.formats.aligned import align
from workers.corpora.keys import without_keys
from workers.corpora.mends import described, skipped_and_mended
from workers.textfiles.encodings import opening_text
from workers.textfiles.limits import MAX_LINE_CHARACTERS
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input, open_input

# The module of `formats` that reads each format name or suffix. Each is imported when first needed.
_READERS = {
    **dict.fromkeys(["tsv", "tab", "csv"], "delimited"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json_records"),
    **dict.fromkeys(["xml", "tmx", "xliff", "xlf", "sdlxliff", "mxliff", "mqxliff"], "xml_corpus"),
    **dict.fromkeys(["po", "pot"], "po"),
    **dict.fromkeys(["sgml", "sgm"], "wmt_sgml"),
    **dict.fromkeys(["xlsx", "xlsm"], "workbook"),
    "parquet": "parquet",
    "text": "text",
}
_OPENINGS = {
    "wmt_sgml": re.compile(r"(<[?!][^>]*>\s*)*<(mteval|srcset|refset|tstset)\b", re.IGNORECASE),
    "xml_corpus": re.compile(r"<\?xml\s|<!DOCTYPE (tmx|xliff)|<(tmx|xliff|dataset)[\s>]"),
    "json_records": re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "po": re.compile(r'(#[^\n]*+\s*+)*+(msgid|msgctxt)\s+"'),
}
_OUTER_MARKS = re.compile(r"^[\s\ufeff]+")


def read_pairs(
    files: Sequence[Path],
    source: str,
    target: str,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    skipped: Counter[str] | None = None,
    allow_keys: bool = False,
) -> Iterator[Pair]:
    """Streams the pairs of one file that holds both sides, or of two aligned files.

    Sides are stripped and hold no \\n. Pairs with an empty side are yielded too. `skipped` counts the entries that are
    not pairs, such as untranslated and fuzzy ones, and the pairs that were mended. `allow_keys` is for files of terms,
    where `user_id` is as good a text as any.
    """
    counts = Counter() if skipped is None else skipped
    if len(files) not in (1, 2):
        raise BadInput(f"A corpus is one file that holds both sides, or two aligned files; {len(files)} were given.")
    request = Request(source, target, options, counts)
    names = " and ".join(map(str, files))
    with ExitStack() as stack:
        inputs = [stack.enter_context(open_input(path)) for path in files]
        if len(inputs) == 2:
            pairs = _as_lines(_read_two(inputs[0], inputs[1], request), names)
        else:
            reader = _reader_of_both_sides(inputs[0], options)
            pairs = _as_lines(import_module(f"workers.corpora.formats.{reader}").read(inputs[0], request), names)
            if not allow_keys and not options.columns:
                pairs = without_keys(pairs, names, reader in ("po", "xml_corpus"), counts)
        if (first := next(pairs, None)) is None:
            reasons = described(skipped_and_mended(counts)[0])
            raise BadInput(f"No sentence pairs in {names}{f' (skipped: {reasons})' if reasons else ''}.")
        yield first
        yield from pairs


def read_one_side(path: Path, encoding: str | None) -> Iterator[tuple[str, int]]:
    """Each line of plain text as a pair would have it, with its number."""
    with open_input(path) as file:
        yield from ((on_one_line(line), number) for number, line in enumerate(lines_of(file, encoding), 1))


def holds_both_sides(path: Path, options: ReadOptions) -> bool:
    """False for plain text of one sentence a line, which a stray tab does not turn into a table."""
    with open_input(path) as file:
        if (reader := _reader_for(file, options)) or options.columns or options.delimiter:
            return reader != "text"
        tabbed = ["\t" in line for line in islice(lines_of(file, options.encoding), 50) if line.strip()]
    return 2 * sum(tabbed) > len(tabbed)


def _reader_of_both_sides(file: Input, options: ReadOptions) -> str:
    if not file.head:
        raise BadInput(f"{file.name} is empty. Check that it was saved or copied completely.")
    reader = _reader_for(file, options) or "delimited"
    if reader in ("text", "wmt_sgml"):
        raise BadInput(f"{file.name} holds one side of a corpus. Give two files: the source, then the target.")
    return reader


def _read_two(first: Input, second: Input, request: Request) -> Iterator[Pair]:
    readers = [_reader_for(file, request.options) or "text" for file in (first, second)]
    if readers == ["wmt_sgml", "wmt_sgml"]:
        return wmt_sgml.read(first, second, request)
    sides = []
    for file, reader in zip((first, second), readers, strict=True):
        if reader == "text":
            sides.append(lines_of(file, request.options.encoding))
        elif reader == "wmt_sgml":
            sides.append(segment.text for segment in wmt_sgml.read_side(file, request).segments.values())
        else:
            raise OptionNeeded(
                f"{file.name} looks like a file that holds both sides, so give it alone.",
                f"If it is plain text with one sentence a line, pass {option('format', 'text')}.",
            )
    return align(sides[0], sides[1], (first.name, second.name))


def _reader_for(file: Input, options: ReadOptions) -> str | None:
    if options.format:
        return _READERS[options.format]
    if file.head.startswith(b"PAR1\x15"):
        return "parquet"
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    if file.head[257:263] in (b"ustar\x00", b"ustar "):
        raise BadInput(f"{file.name} is a tar archive. Unpack it and name the files in it.")
    opening = opening_text(file, options.encoding)
    by_content = next((reader for reader, pattern in _OPENINGS.items() if pattern.match(opening)), None)
    by_suffix = None if file.suffix == ".text" else _READERS.get(file.suffix.lstrip("."))
    # WMT's one-sided files are also distributed as .xml.
    return by_content if by_content == "wmt_sgml" else by_suffix or by_content


def _as_lines(pairs: Iterator[Pair], names: str) -> Iterator[Pair]:
    for source, target, line in pairs:
        if len(source) > MAX_LINE_CHARACTERS or len(target) > MAX_LINE_CHARACTERS:
            raise BadInput(
                f"{names}, line {line}: a text is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Split it into sentences."
            )
        yield Pair(on_one_line(source), on_one_line(target), line)


def on_one_line(text: str) -> str:
    # A vertical tab is the line break of Word and PowerPoint, and comes along when their text is pasted.
    if "\n" in text or "\v" in text:
        text = " ".join(filter(None, map(str.strip, text.replace("\v", "\n").split("\n"))))
    text = text.strip()
    # Files joined with `paste` keep their byte-order marks, each at the start of a field.
    return _OUTER_MARKS.sub("", text) if text.startswith("\ufeff") else text
