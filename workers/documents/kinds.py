"""Which kind of document a file is, and which kinds are refused."""

from typing import Literal

from workers.base.errors import BadInput, OptionNeeded
from workers.textfiles.streams import format_suffix

Format = Literal["text", "html", "po", "xliff", "json", "yaml", "android", "strings", "srt", "vtt", "markdown", "docx"]

SUFFIXES: dict[str, Format] = {
    ".txt": "text",
    ".html": "html",
    ".htm": "html",
    ".po": "po",
    ".pot": "po",
    ".xlf": "xliff",
    ".xliff": "xliff",
    ".json": "json",
    ".arb": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".xml": "android",
    ".strings": "strings",
    ".srt": "srt",
    ".vtt": "vtt",
    ".md": "markdown",
    ".markdown": "markdown",
    ".docx": "docx",
}

# Text whose syntax a translation line by line would destroy.
_STRUCTURED = {
    "a table": ".csv",
    "JSON of another dialect": ".jsonl .ndjson .json5 .jsonc .ipynb .xcstrings",
    "subtitles of another kind": ".ass .ssa .sub .sbv .ttml .dfxp",
    "a locale file of another kind": ".properties .resx .resw .stringsdict .ftl .ini .toml .plist",
    "a translation tool's own file": ".tmx .tbx .sdlxliff .mxliff .mqxliff",
    "markup of another kind": ".rtf .tex .rst .adoc .mdx .xhtml .svg .fodt .sgm .sgml",
}
_BINARY = {
    "a PDF file": ".pdf",
    "an old Word file": ".doc .dot",
    "a Word template or a Word file with macros": ".dotx .dotm .docm",
    "an OpenDocument file": ".odt .ods .odp",
    "a workbook": ".xls .xlsx .xlsm",
    "a presentation": ".ppt .pptx",
    "an e-book": ".epub",
    "a compiled catalogue": ".mo .qm",
}
_ADVICE = f"These can be translated: {', '.join(SUFFIXES)}."


def format_of(name: str) -> Format | None:
    """None if the suffix says nothing, as that of `corpus.en` does."""
    suffix = format_suffix(name)
    if kind := _kind(_BINARY, suffix):
        raise BadInput(f"{name} is {kind}. {_ADVICE}")
    if kind := _kind(_STRUCTURED, suffix):
        raise OptionNeeded(f"{name} is {kind}. {_ADVICE}", "To translate it line by line anyway, pass --format text.")
    return SUFFIXES.get(suffix)


def unknown_kind(name: str) -> BadInput:
    return BadInput(f"The suffix of {name} does not say which kind of file it is. {_ADVICE}")


def refuse_binary(name: str, head: bytes, encoding: str | None) -> None:
    """For a file that should be text, whatever its suffix."""
    # Some signatures, such as "BM" and "ID3", may also begin a sentence.
    if b"\0" not in head and not head.startswith(b"%PDF-"):
        return
    import chardet

    found = chardet.detect(head)
    may_be_text = found["mime_type"] == "application/octet-stream" and (encoding or head.isascii())
    if found["encoding"] is None and not may_be_text:
        raise BadInput(f"{name} is a binary file ({found['mime_type']}), not text. Check its suffix. {_ADVICE}")


def _kind(kinds: dict[str, str], suffix: str) -> str | None:
    return next((kind for kind, suffixes in kinds.items() if suffix in suffixes.split()), None)
