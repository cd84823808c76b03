"""Makes a sample translation memory for the tutorial: reads English-German pairs as JSON Lines, and prints TMX."""

import json
import sys
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

HEADER = {
    "creationtool": "pairs_to_tmx",
    "creationtoolversion": "1",
    "segtype": "sentence",
    "o-tmf": "jsonl",
    "adminlang": "en",
    "srclang": "en",
    "datatype": "plaintext",
}

tmx = Element("tmx", version="1.4")
SubElement(tmx, "header", HEADER)
body = SubElement(tmx, "body")
for line in sys.stdin.buffer:
    pair, unit = json.loads(line), SubElement(body, "tu")
    for language, side in (("en", "source"), ("de", "target")):
        SubElement(SubElement(unit, "tuv", {"xml:lang": language}), "seg").text = pair[side]
indent(tmx)
ElementTree(tmx).write(sys.stdout.buffer, encoding="utf-8", xml_declaration=True)
