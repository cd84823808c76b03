"""SRT and WebVTT. Only the lines of each cue's text are replaced.

pysubs2 would drop the cues' names, positions, voices and colours, and the blocks between cues.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from workers.base.errors import BadInput
from workers.documents.formats.subtitle_lines import Line, cue_lines, goes_on, translate_lines, written_cues
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile

# No sentence is taken to run across a longer pause, or more lines.
MAX_PAUSE_SECONDS = 2.0
MAX_LINES = 12

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})[,.](\d{1,3})"
_TIMING = re.compile(rf"\s*+{_TIME}\s*+-->\s*+{_TIME}")
# Taken for text, such a line would merge its cue into the one before.
_BROKEN_TIMING = re.compile(r"\s*+-?\d++:\d.*?->|\s*+\d\d:\d\d:\d\d[,.]\d{3}\W++\d\d:\d\d:\d\d[,.]\d{3}")


@dataclass
class _Cue:
    start: float
    end: float
    rows: range  # of its text, in the file
    lines: list[Line]


def translated(file: SourceFile, passages: Passages) -> bytes:
    rows = file.text.split("\n")
    cues = list(_cues(rows, file, is_vtt := file.text.lstrip().startswith("WEBVTT")))
    for lines in _sentences(cues):
        translate_lines(lines, passages)
    replaced: list[str | None] = list(rows)
    for cue, text in zip(cues, written_cues([cue.lines for cue in cues], is_vtt), strict=True):
        if any(line.is_changed for line in cue.lines):
            replaced[cue.rows.start : cue.rows.stop] = [text, *[None] * (len(cue.rows) - 1)]
    # Without the mark, many players read a file in the system's legacy encoding.
    mark = "\ufeff" * file.content.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))
    return file.encoded(mark + "\n".join(row for row in replaced if row is not None))


def _cues(rows: list[str], file: SourceFile, is_vtt: bool) -> Iterator[_Cue]:
    timings = {index: timing for index, row in enumerate(rows) if (timing := _TIMING.match(row))}
    for index, row in enumerate(rows):
        if index not in timings and _BROKEN_TIMING.match(row):
            example = "00:00:01,000 --> 00:00:03,500".replace(",", "." if is_vtt else ",")
            raise file.fault(f"line {index + 1}", f"these times cannot be read. Write them as {example}.")
    if not timings and not is_vtt and file.text.strip():
        raise BadInput(f"{file.name} has no cue, which begins with a line such as 00:00:01,000 --> 00:00:03,500.")
    for index, following in pairwise([*timings, len(rows)]):
        own = list(range(index + 1, following))
        if is_vtt:
            own = list(takewhile(rows.__getitem__, own))
        elif own and following in timings and rows[own[-1]].strip(" \t\ufeff").isdigit():
            own.pop()
        # SRT has only cues, so its text goes on after an empty line.
        if own := [at for at in own if rows[at].strip()]:
            times = timings[index].groups("0")
            lines = cue_lines({at + 1: rows[at] for at in own}, is_vtt)
            yield _Cue(_seconds(*times[:4]), _seconds(*times[4:]), range(own[0], own[-1] + 1), lines)


def _seconds(*parts: str) -> float:
    hours, minutes, seconds, fraction = parts
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _sentences(cues: list[_Cue]) -> Iterator[list[Line]]:
    """The lines that are translated together."""
    group: list[Line] = []
    for before, cue in zip([None, *cues], cues, strict=False):
        follows = before and before.start < cue.start <= before.end + MAX_PAUSE_SECONDS
        for line in cue.lines:
            is_first = line is cue.lines[0]
            may_join = group and (not is_first or (follows and not line.is_timed and not group[-1].is_timed))
            if group and not (may_join and len(group) < MAX_LINES and goes_on(group[-1], line, not is_first)):
                yield group
                group = []
            group.append(line)
    if group:
        yield group
