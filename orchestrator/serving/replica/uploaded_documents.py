"""From an uploaded file to a document and its direction. All of it parses the file, so it runs off the event loop."""

import re
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from orchestrator.serving.replica.detected_sources import Sources
from orchestrator.serving.replica.messages import (
    MAX_DOCUMENT_CHARACTERS,
    MAX_FILE_BYTES,
    MAX_TEXT_FILE_BYTES,
    MAX_WORD_XML_BYTES,
    FileRequest,
    Upload,
)
from orchestrator.serving.replica.served_models import ServedModel, choose, open_directions
from workers.base.directions import UNSTATED, Direction, best_fitting
from workers.base.errors import BadInput, OptionNeeded
from workers.base.language import Language
from workers.documents.document import Document
from workers.documents.kinds import Format, format_of
from workers.documents.source_file import is_language
from workers.text.detection import Guess, prose_of
from workers.textfiles.streams import Input

SAMPLED_PASSAGES = 200
HEAD_BYTES = 20_000
_DECLARED: dict[Format | None, re.Pattern[bytes]] = {
    "xliff": re.compile(rb"""\s(?:source-language|srcLang)\s*=\s*["']([\w-]{2,40})"""),
    "po": re.compile(rb'"Language: *([\w@-]{2,40})'),
}
_ELSEWHERE = "Split it, or use `transduce translate`."


class Opened(NamedTuple):
    document: Document
    model: ServedModel
    direction: Direction
    detected: Guess | None


def open_upload(asked: FileRequest, models: Sequence[ServedModel]) -> Opened:
    try:
        _check_size(asked.file)
        if asked.is_auto:
            return _detected(asked, models)
        model, direction = choose(models, asked.source, asked.target, asked.model)
        return Opened(_document(asked, direction), model, direction, None)
    except OptionNeeded as error:  # whose advice is the command line's
        raise BadInput(error.args[0]) from None


def translated_name(name: str, target: str) -> str:
    path = PurePosixPath(name)
    return f"{path.stem}.{re.sub('[^A-Za-z0-9_-]', '', target)[:40]}{path.suffix}"


def _detected(asked: FileRequest, models: Sequence[ServedModel]) -> Opened:
    directions = open_directions(models, asked.target, asked.model)
    sources, declared = Sources.of(directions, models), _declared_language(asked.file)
    if declared and format_of(asked.file.name) == "xliff":
        other = declared if UNSTATED in sources.tags else sources.tags[0]  # for which `Document` refuses the file
        model, direction = choose(models, _variety(declared, sources.tags) or other, asked.target, asked.model)
        return Opened(_document(asked, direction), model, direction, Guess(direction.source, 100))
    # The passages are needed first, and are the same from any source. A PO template accepts only the one it names.
    trial = Direction(
        (declared and _variety(declared, sources.tags)) or sources.tags[0], asked.target or directions[0].target
    )
    document = _document(asked, trial)
    sample = document.requests[:: len(document.requests) // SAMPLED_PASSAGES + 1]
    guess = sources.of_whole(" ".join(prose_of(each.text, each.format == "html") for each in sample))
    model, direction = choose(models, guess.language, asked.target, asked.model)
    return Opened(document if direction.means(trial) else _document(asked, direction), model, direction, guess)


def _declared_language(file: Upload) -> str | None:
    pattern = _DECLARED.get(format_of(file.name))
    found = pattern and pattern.search(file.content[:HEAD_BYTES].replace(b"\0", b""))  # as UTF-16 has
    return found[1].decode() if found else None


def _variety(declared: str, tags: Sequence[str]) -> str | None:
    """The nearest of the same language."""
    return next(
        (tag for tag in (*best_fitting(declared, tags), *tags) if is_language(declared, Language.of(tag))), None
    )


def _document(asked: FileRequest, direction: Direction) -> Document:
    file = asked.file
    return Document(file.content, file.name, *direction, glossary=asked.glossary, check_length=_check_length)


def _check_length(characters: int) -> None:
    if characters > MAX_DOCUMENT_CHARACTERS:
        raise BadInput(f"by here, the file has over {MAX_DOCUMENT_CHARACTERS:,} characters to translate. {_ELSEWHERE}")


def _check_size(file: Upload) -> None:
    """Before it is parsed, which takes time and memory in proportion."""
    is_word = format_of(file.name) == "docx"
    # `Document` would unpack it, whatever its name, to five times the limit.
    if not file.content.startswith(Input(BytesIO(file.content), file.name).head):
        raise BadInput(f"{file.name} is compressed. Unpack it, or use `transduce translate`.")
    if len(file.content) > (limit := MAX_FILE_BYTES if is_word else MAX_TEXT_FILE_BYTES):
        raise BadInput(f"{file.name} is over the limit of {limit:,} bytes for its kind. {_ELSEWHERE}")
    if is_word and _xml_bytes(file.content) > MAX_WORD_XML_BYTES:
        raise BadInput(f"{file.name} unpacks to over {MAX_WORD_XML_BYTES:,} bytes of XML. {_ELSEWHERE}")


def _xml_bytes(content: bytes) -> int:
    with suppress(BadZipFile, NotImplementedError, ValueError), ZipFile(BytesIO(content)) as package:
        return sum(part.file_size for part in package.infolist() if part.filename.lower().endswith(".xml"))
    return 0  # `Document` says what is wrong with it
