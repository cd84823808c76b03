"""Markdown. The prose is replaced where it stands, and all else stays as it was typed.

markdown-it-py does not tell where an inline element is in the file. pyromark, which wraps pulldown-cmark, does.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from workers.documents.formats.markdown_text import Delimiter, Spelling
from workers.documents.formats.markdown_tree import Node, tree
from workers.documents.passages import Passages
from workers.documents.pieces import Code, Piece, merged, tag_code
from workers.documents.source_file import SourceFile
from workers.text.edits import Edit, Edits

_EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_VALUES = {"Code", "InlineMath", "DisplayMath"}
_INLINE = {*_EMPHASES, *_VALUES, "Text", "Link", "Image", "InlineHtml", "FootnoteReference", "SoftBreak", "HardBreak"}
# Lines that site generators read: admonitions, tabs, containers, templates, includes and attribute lists.
_DIRECTIVE = re.compile(r"!!!|\?\?\?|:::|===|\{%|\{\{[<%#]|\{:|--8<--|\[\[?_?(?:TOC|toc)_?\]")
# Jekyll's and Hugo's code blocks. Stopping at the next one keeps the search linear if an end is missing.
_HIGHLIGHT = r"\{(?:%-?|\{[<%]) *+"
_HIGHLIGHTED = re.compile(
    rf"(?m)^[ \t]*+{_HIGHLIGHT}highlight\b(?s:(?!{_HIGHLIGHT}(?:end|/ *+)?highlight\b).)*+"
    rf"{_HIGHLIGHT}(?:end|/ *+)highlight"
)


def translated(file: SourceFile, passages: Passages) -> bytes:
    return file.encoded(Edits(list(_Page(file, passages).edits(tree(file)))).applied(file.text))


@dataclass
class _Page:
    file: SourceFile
    passages: Passages

    def edits(self, block: Node) -> Iterator[Edit]:
        if block.kind == "HtmlBlock":
            # In a quotation, each line begins with a mark that would be taken for text.
            gaps = (self.file.text[a.end : b.start] for a, b in pairwise(block.children))
            if not "".join(gaps).strip() and not self._is_highlighted(block):
                yield Edit(block.start, block.end, self.passages.html(self._source(block), self._place(block)))
        elif block.kind != "CodeBlock":
            for is_inline, nodes in groupby(block.children, lambda node: node.kind in _INLINE):
                if is_inline:
                    for run in self._between_directives(list(nodes)):
                        yield Edit(run[0].start, run[-1].end, self._translation(run, block.kind))
                else:
                    yield from (edit for node in nodes for edit in self.edits(node))

    def _between_directives(self, nodes: list[Node]) -> Iterator[list[Node]]:
        run: list[Node] = []
        is_directive = is_fenced = False
        for index, node in enumerate(nodes):
            if index == 0 or nodes[index - 1].kind in ("SoftBreak", "HardBreak"):
                # To CommonMark, a fence that is indented right under a directive is text.
                is_fenced |= index > 0 and node.kind == "Text" and self.file.text.startswith(("```", "~~~"), node.start)
                is_code = is_fenced or self._is_highlighted(node)
                is_directive = is_code or bool(_DIRECTIVE.match(self.file.text, node.start))
                if is_directive and run:
                    yield from filter(None, [run[:-1]])
                    run = []
            if not is_directive:
                run.append(node)
        yield from filter(None, [run])

    def _translation(self, nodes: list[Node], block: str) -> str:
        spelling = Spelling(block)
        pieces = merged(self._pieces(nodes, spelling, block))
        translation = self.passages.marked(pieces, self._place(nodes[0]))
        # Only a picture's description may have changed.
        if translation is pieces and not spelling.has_changed_picture:
            return self.file.text[nodes[0].start : nodes[-1].end]
        return spelling.written(translation, pieces)

    def _pieces(self, nodes: list[Node], spelling: Spelling, block: str) -> Iterator[Piece]:
        for node in nodes:
            source = self._source(node)
            if node.kind == "Text":
                yield spelling.note(node.detail, source)
            elif node.kind == "SoftBreak":
                spelling.margin = source.partition("\n")[2]
                yield "\n"
            elif node.kind == "InlineHtml":
                yield tag_code(node.detail, source)
            elif node.kind in _VALUES or node.is_an_address:
                yield Code("value", source)
            elif not node.children:
                yield Code("break" if node.kind == "HardBreak" else "sign", source)
            else:
                yield from self._element(node, spelling, block)

    def _element(self, node: Node, spelling: Spelling, block: str) -> Iterator[Piece]:
        text, start, end = self.file.text, node.children[0].start, node.children[-1].end
        opening, closing = text[node.start : start], text[end : node.end]
        if closing.strip() in ("]", "][]"):  # its words are also the name of its target
            closing = f"][{node.detail['id']}]"
        if node.kind == "Image":
            description = self._translation(node.children, "Image" if block != "TableCell" else block)
            is_changed = description != text[start:end]
            spelling.has_changed_picture |= is_changed
            yield Code("sign", opening + description + closing if is_changed else self._source(node))
        else:
            yield Code("open", Delimiter(opening, _EMPHASES.get(node.kind)), node.kind)
            yield from self._pieces(node.children, spelling, block)
            yield Code("close", Delimiter(closing, _EMPHASES.get(node.kind)), node.kind)

    def _is_highlighted(self, node: Node) -> bool:
        return bisect_right(self._highlighted_edges, node.start) % 2 == 1

    @cached_property
    def _highlighted_edges(self) -> list[int]:
        return [edge for block in _HIGHLIGHTED.finditer(self.file.text) for edge in block.span()]

    def _source(self, node: Node) -> str:
        return self.file.text[node.start : node.end]

    def _place(self, node: Node) -> str:
        return self.file.line_at(node.start)
