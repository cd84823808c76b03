"""Plain text, a paragraph at a time."""

import re

from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile

_PARAGRAPH = re.compile(r".++(?:\n.++)*+")


def translated(file: SourceFile, passages: Passages) -> bytes:
    return file.encoded(_PARAGRAPH.sub(lambda found: passages.text(found[0], file.line_at(found.start())), file.text))
