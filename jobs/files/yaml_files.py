"""Reads YAML 1.2, where `no` is a language and `1e-3` a number, and remembers the line of each key."""

from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from workers.base.errors import BadInput

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with aliases expanded


def parse_yaml(text: str | bytes, name: str) -> tuple[Any, dict[str, int]]:
    """The content, and the line of each dotted key."""
    if len(text) > MAX_BYTES:
        raise BadInput(f"{name} is larger than {MAX_BYTES:,} bytes, the limit for a job or sweep file.")
    try:
        _check_depth(text, name)
        lines = _key_lines(_reader().compose(text), name)
        return _reader().load(text), lines
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        problem = getattr(error, "problem", None) or f"{getattr(error, 'reason', error)}; save the file as UTF-8"
        hint = " Indent with spaces." if mark and (mark.buffer or "")[mark.pointer :].startswith("\t") else ""
        raise BadInput(f"{where}: not valid YAML: {problem}.{hint}") from error
    except BadInput:
        raise
    except (ValueError, TypeError, KeyError, AssertionError) as error:  # such as the date 2024-13-45
        raise BadInput(f"{name}: not valid YAML: {error}.") from error


def _reader() -> YAML:
    return YAML(typ="safe", pure=True)


def _check_depth(text: str | bytes, name: str) -> None:
    depth = 0
    for event in _reader().parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise BadInput(f"{name}, line {event.start_mark.line + 1}: nested deeper than {MAX_DEPTH} levels.")


def _key_lines(root: Node | None, name: str) -> dict[str, int]:
    lines: dict[str, int] = {}
    pending = [("", root, 0)]
    for visited, (prefix, node, depth) in enumerate(pending):
        if max(visited, len(pending)) > MAX_VALUES or depth > MAX_DEPTH:
            raise BadInput(f"{name} expands to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if not isinstance(key.value, str):
                    raise BadInput(f"{name}, line {key.start_mark.line + 1}: a key must be a plain name.")
                # `train: {steps: 1}` beside `train.steps: 2`. YAML itself refuses the same spelling twice.
                if prefix + key.value in lines and not isinstance(value, MappingNode):
                    line = max(key.start_mark.line + 1, lines[prefix + key.value])
                    raise BadInput(f"{name}, line {line}: {prefix}{key.value} is set twice.")
                lines[prefix + key.value] = key.start_mark.line + 1
                pending.append((f"{prefix}{key.value}.", value, depth + 1))
        elif isinstance(node, SequenceNode):
            pending += [(f"{prefix}{index}.", item, depth + 1) for index, item in enumerate(node.value)]
    return lines
