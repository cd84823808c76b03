"""Chooses among the XML formats by the root element."""

from collections.abc import Iterator
from itertools import chain

from workers.base.pair import Pair
from workers.corpora.corpus_config import Request
from workers.corpora.formats import tmx, wmt_xml, xliff, xliff_segments
from workers.corpora.formats.xml_controls import mended
from workers.corpora.formats.xml_stream import units
from workers.textfiles.streams import Input

_UNIT_TAGS = {"tmx": {"header", "tu"}, "xliff": xliff_segments.UNIT_TAGS, "dataset": {"doc"}}
_READERS = {"tmx": tmx.read, "xliff": xliff.read, "dataset": wmt_xml.read}


def read(file: Input, request: Request) -> Iterator[Pair]:
    found = units(file, request.options.encoding, _UNIT_TAGS, "TMX, XLIFF or WMT")
    if first := next(found, None):
        pairs = _READERS[first[0]]((unit for _, unit in chain([first], found)), file.name, request)
        yield from (mended(pair, request.counts) for pair in pairs)
