"""Sentences on many subjects, to show what a fine-tuned model has forgotten. All are model-written."""

from collections.abc import Iterable
from pathlib import Path

from workers.base.directions import Direction, Example
from workers.base.language import Language


def built_in_examples(directions: Iterable[Direction]) -> list[Example]:
    """For those of the directions whose languages it has."""
    text = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8")
    codes, *rows = (line.split("\t") for line in text.splitlines())
    examples = []
    for direction in directions:
        source, target = (Language.of(tag).code for tag in direction)
        if source != target and {source, target} <= {*codes}:
            examples += [Example(row[codes.index(source)], row[codes.index(target)], direction) for row in rows]
    return examples
