"""Markdown tables of a configuration section's keys, from their annotations and the docstrings under them."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter

from workers.base.key_rules import Rule, key_rules

# A rule's label in the tables, and what it means to a user. The rest do not concern users.
RULES = {
    Rule.FIXED: ("fixed", "A [resume](../faults.md) cannot change it once the job has a checkpoint"),
    Rule.LENGTH: ("length", "A resume may raise it to go on after the end"),
    Rule.ENDING: ("ending", "A resume may change it to deliver a finished job's model again"),
    Rule.LAYOUT: ("layout", "It only decides where the work is done, so even a sweep's resume may change it"),
    Rule.SHARED: ("shared", "All variants of a [sweep](../sweeps.md) must have the same value"),
    Rule.PARENTS: ("parent's", "When [fine-tuning](../jobs.md#fine-tune-a-model), it must be the parent's"),
    Rule.INHERITED: ("inherited", "When fine-tuning, it is the parent's unless the job or its preset sets it"),
    Rule.LANGUAGE: ("language", "When fine-tuning, both languages are the parent's unless you set one"),
}
NOUNS = {"integer": "integer", "number": "number", "string": "text", "boolean": "boolean", "object": ""}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Key:
    name: str  # dotted
    values: str
    default: Any
    meaning: str
    rules: frozenset[Rule]


def keys_of(root: type, prefix: str = "") -> list[Key]:
    """Every key at any depth. A section, which has no values of its own, comes before its keys."""

    def walk(section: Any, above: str) -> Iterator[Key]:
        hints = get_type_hints(section, include_extras=True)
        fields = section.model_fields if issubclass(section, BaseModel) else None
        for name in fields or hints:
            hint, key = hints[name], above + name
            default = getattr(section, name, None)
            if fields:
                field = fields[name]
                hint = Annotated[field.annotation, None, *field.metadata]
                default = None if field.is_required() or field.default_factory else field.default
            inner, step = _section_in(hint)
            values = "" if inner else _in_words(TypeAdapter(hint).json_schema())
            rules = key_rules(root).get(key, frozenset())
            yield Key(prefix + key, values, None if inner else default, _meanings(section).get(name, ""), rules)
            if inner:
                yield from walk(inner, f"{key}.{step}")

    return list(walk(root, ""))


def _section_in(hint: Any) -> tuple[type | None, str]:
    """The section that a key holds, perhaps optionally or once for each name, and what stands between their keys."""
    if isinstance(hint, type) and (is_dataclass(hint) or issubclass(hint, BaseModel)):
        return hint, ""
    if get_origin(hint) is dict:
        return _section_in(get_args(hint)[1])[0], "*."
    if get_origin(hint) is Annotated or type(None) in get_args(hint):
        return _section_in(get_args(hint)[0])
    return None, ""


@cache
def _meanings(section: type) -> dict[str, str]:
    found = {}
    for owner in reversed(section.__mro__):
        if owner not in BaseModel.__mro__:
            [definition] = ast.parse(inspect.getsource(owner)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


def _in_words(schema: dict[str, Any]) -> str:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_in_words(option) for option in options if option.get("type") != "null"))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema["type"] == "array":
        return "pair" if "prefixItems" in schema else "list"
    bounds = [f"{sign} {schema[name]:,}" for name, sign in BOUNDS.items() if name in schema]
    return f"{NOUNS[schema['type']]} {' and '.join(bounds)}".strip()


def key_table(keys: Sequence[Key]) -> str:
    def row(key: Key) -> list[str]:
        notes = (("Takes", key.values), ("Rules", _labels(key.rules)))
        meaning = " ".join([key.meaning, *(f"*{label}: {text}.*" for label, text in notes if text)])
        return [f"`{key.name}`", shown(key.default), meaning]

    return table(["Key", "Default", "Meaning"], map(row, keys))


def rule_table() -> str:
    return table(["Rule", "Means"], RULES.values())


def _labels(rules: frozenset[Rule]) -> str:
    lifted = {Rule.PARENTS} if Rule.INHERITED in rules else set()
    return ", ".join(label for rule, (label, _) in RULES.items() if rule in rules - lifted)


def shown(default: Any) -> str:
    return "" if default in (None, "", ()) else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty throughout."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    first, *others = (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return "\n".join([first, "|---" * len(columns) + "|", *others])
