"""XLIFF 1.2 and 2. Only what has no translation is filled, and it is marked for review."""

from copy import deepcopy

from workers.base.errors import BadInput
from workers.base.pair import excerpt
from workers.documents.formats.xliff_codes import segment_pieces
from workers.documents.passages import Passages
from workers.documents.pieces import Code, words_in
from workers.documents.source_file import SourceFile
from workers.documents.xml_tree import XML, Element, fill, local_name, root_of, serialized

_NOT_BEGUN = ("new", "needs-translation", "initial")
_SETTLED = ("reviewed", "signed-off", "final")  # even an empty target is then meant


def translated(file: SourceFile, passages: Passages) -> bytes:
    root = root_of(file)
    if local_name(root) != "xliff":
        raise BadInput(f"{file.name} begins with <{excerpt(local_name(root), 40)}>, so it is not XLIFF.")
    namespace = root.tag.removesuffix("xliff")
    if root.get("version", "1").startswith("1"):
        for part in root.iter(f"{namespace}file"):
            _set_languages(part, "source-language", "target-language", file)
        for unit in root.iter(f"{namespace}trans-unit"):
            _fill_trans_unit(unit, namespace, file, passages)
    else:
        _set_languages(root, "srcLang", "trgLang", file)
        for unit in root.iter(f"{namespace}unit"):
            _fill_unit(unit, namespace, file, passages)
    return serialized(root, file)


def _set_languages(element: Element, source: str, target: str, file: SourceFile) -> None:
    file.check_language(source, element.get(source), file.source)
    targets = [each for each in element.iter("{*}target") if local_name(each.getparent()) in ("trans-unit", "segment")]
    copies = [each for each in targets if _is_open(each.getparent().find("{*}source"), each, "new")]
    # A template may name its source language twice. Its targets are then copies of the sources, or missing.
    others = [each for each in {*targets} - {*copies} if _outline(each)]
    is_template = element.get(target) == element.get(source, "") and not others
    if is_template and file.source != file.target:
        del element.attrib[target]
        for each in copies:
            if not _is_barred(each):
                each.clear(keep_tail=True)
                each.getparent().attrib.pop("state", None)  # version 2 has it here, and "final" would bar the filling
    file.check_language(target, element.get(target), file.target)
    for each in targets:
        file.check_language(f"the xml:lang on line {each.sourceline}", each.get(f"{XML}lang"), file.target)
    element.set(target, element.get(target) or file.target.tag)


def _fill_trans_unit(unit: Element, namespace: str, file: SourceFile, passages: Passages) -> None:
    if _is_barred(unit):
        return
    source, target = _sides(unit, namespace, file)
    segmented = unit.find(f"{namespace}seg-source")
    source = source if segmented is None else segmented
    state = None if target is None else target.get("state")
    segments = _segments(source)
    if is_new := _is_open(source, target, state):
        target = _target_after(source, target, namespace)
        target.text, target[:] = source.text, map(deepcopy, source)
    pairs = [(segments[key], mark) for key, mark in _segments(target).items() if key in segments]
    pairs = [pair for pair in pairs if is_new or _is_open(*pair, state)] if segments else [(source, target)] * is_new
    for own_source, own_target in pairs:
        fill(own_target, passages.message(segment_pieces(own_source, {}), _place(unit)))
    if pairs and target is not None:
        target.set("state", "needs-review-translation")
        unit.attrib.pop("approved", None)


def _fill_unit(unit: Element, namespace: str, file: SourceFile, passages: Passages) -> None:
    if _is_barred(unit):
        return
    data = {each.get("id"): each.text or "" for each in unit.iterfind(f"{namespace}originalData/{namespace}data")}
    for segment in unit.iterfind(f"{namespace}segment"):
        source, target = _sides(segment, namespace, file)
        if _is_open(source, target, segment.get("state")):
            fill(_target_after(source, target, namespace), passages.message(segment_pieces(source, data), _place(unit)))
            # Tools take the next state, "translated", for finished work.
            segment.set("state", "initial")
            segment.set("subState", "transduce:needs-review")


def _is_barred(unit: Element) -> bool:
    said = (each.get("translate") for each in (unit, *unit.iterancestors()))
    return next(filter(None, said), "yes") == "no"


def _sides(unit: Element, namespace: str, file: SourceFile) -> tuple[Element, Element | None]:
    if (source := unit.find(f"{namespace}source")) is None:
        raise file.fault(f"line {unit.sourceline}", "this unit has no <source>. Export the file again.")
    return source, unit.find(f"{namespace}target")


def _is_open(source: Element | None, target: Element | None, state: str | None) -> bool:
    """Its source has something, and its target has nothing, or only the copy that a tool put there."""
    if source is None or (target is not None and state in _SETTLED) or not (wanted := _outline(source)):
        return False
    return target is None or not (own := _outline(target)) or (state in _NOT_BEGUN and own == wanted)


def _outline(side: Element) -> str:
    """Its words, and a mark for each code that stands for some."""
    pieces = segment_pieces(side, {})
    return words_in("\ufffc" if isinstance(p, Code) and p.kind == "value" else p for p in pieces).strip()


def _segments(side: Element | None) -> dict[str, Element]:
    marks = () if side is None else side.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _target_after(source: Element, target: Element | None, namespace: str) -> Element:
    if target is None:
        target, before = source.makeelement(f"{namespace}target"), source.getprevious()
        source.addnext(target)
        target.tail, source.tail = source.tail, source.getparent().text if before is None else before.tail
    if space := source.get(f"{XML}space"):
        target.set(f"{XML}space", space)
    return target


def _place(unit: Element) -> str:
    return f"unit '{excerpt(unit.get('id', ''), 80)}'"
