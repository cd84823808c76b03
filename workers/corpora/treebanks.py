"""Finds a treebank's files, and reads them as pairs of a sentence and its tree."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from workers.base.errors import BadInput
from workers.base.pair import Pair
from workers.corpora.catalogue import path_of
from workers.textfiles.encodings import opening_text
from workers.textfiles.lines import read_lines
from workers.textfiles.streams import format_suffix, open_input
from workers.trees.brackets import trees_in
from workers.trees.tree import Tree

SUFFIXES = (".mrg", ".ptb", ".tree", ".trees", ".parse", ".penn")
WSJ_SECTIONS = {"train": range(2, 22), "dev": range(22, 23), "test": range(23, 24)}
# These cannot be downloaded for the user, so they are looked for in the mirror.
TREEBANKS = {
    "wsj": ("train", "dev", "test"),
    "craft": ("train", "dev"),
}
_WHERE_FROM = {
    "wsj": "It needs a licence (LDC99T42). Link its parsed/mrg/wsj folder there",
    "craft": "Put the trees of github.com/UCDenver-ccp/CRAFT there, as that project splits its articles",
}


def resolve_treebank(arguments: Sequence[str]) -> tuple[Path, ...]:
    """The files meant by DATA: any number of files, folders, and names with a split."""
    paths: list[Path] = []
    for argument in arguments:
        name, _, split = argument.partition(":")
        is_named = name in TREEBANKS and not Path(argument).exists()
        paths += named_treebank(name, split) if is_named else [path_of(argument)]
    return treebank_files(paths)


def named_treebank(name: str, split: str) -> tuple[Path, ...]:
    if split not in TREEBANKS[name]:
        raise BadInput(f"Say which split of {name}: {', '.join(f'{name}:{known}' for known in TREEBANKS[name])}.")
    parts = [f"{section:02}" for section in WSJ_SECTIONS[split]] if name == "wsj" else [f"{split}.ptb.gz"]
    mirror = os.environ.get("TRANSDUCE_DATA_MIRROR")
    for part in parts:
        if not mirror or not Path(mirror, "treebank", name, part).exists():
            raise BadInput(
                f"{name}:{split} needs treebank/{name}/{part} in the folder that TRANSDUCE_DATA_MIRROR names. "
                f"{_WHERE_FROM[name]}, or give your own trees."
            )
    return tuple(Path(str(mirror), "treebank", name, part) for part in parts)


def treebank_files(paths: Sequence[Path]) -> tuple[Path, ...]:
    """A folder stands for the files of trees in and below it, in the order of their names."""
    files: list[Path] = []
    for path in paths:
        found = sorted(filter(holds_trees, path.rglob("*"))) if path.is_dir() else [path]
        if not found:
            raise BadInput(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
        files += found
    return tuple(files)


def holds_trees(path: Path) -> bool:
    return format_suffix(path.name) in SUFFIXES and not path.name.startswith(".") and path.is_file()


def begins_with_a_tree(path: Path, encoding: str | None) -> bool:
    """Raw text may begin with a bracket too, but hardly with one inside another."""
    with open_input(path) as file:
        return holds_trees(path) or re.match(r"\(\s*[\w-]*\s*\(", opening_text(file, encoding)) is not None


def read_trees(paths: Sequence[Path], encoding: str | None = None) -> Iterator[tuple[Tree, int]]:
    """As they are written, each with its line."""
    for path in treebank_files(paths):
        yield from trees_in(read_lines(path, encoding), str(path))


def read_tree_pairs(paths: Sequence[Path], encoding: str | None, skipped: Counter[str]) -> Iterator[Pair]:
    """The words with single spaces between them, and the cleaned tree on one line."""
    found = False
    for written, line in read_trees(paths, encoding):
        if (tree := written.cleaned()).words:
            found = True
            yield Pair(" ".join(tree.words), str(tree), line)
        else:
            skipped["only_empty_elements"] += 1
    if not found:
        raise BadInput(f"No trees in {' and '.join(map(str, paths[:2]))}.")
