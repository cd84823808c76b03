"""Finding the source and the target among named columns or keys."""

import re
from collections.abc import Iterator, Sequence

from workers.base.errors import OptionNeeded
from workers.base.language import Language
from workers.base.pair import Pair, listed
from workers.corpora.corpus_config import Request, option
from workers.corpora.language_choice import ambiguous_variety, is_reversed, language_of_label, words_of

_ROLE_NAMES = {
    "source": {"source", "src", "original", "input", "text", "sentence", "sentence1", "msgid", "quelle", "quelltext"},
    "target": {"target", "tgt", "trg", "translation", "translated", "output", "reference", "ref", "sentence2"}
    | {"msgstr", "ziel", "zieltext", "übersetzung", "cible", "traduction", "traducción"},
}
CHOOSE_COLUMNS = f"Choose two with {option('columns', 'SOURCE,TARGET')}"


def named_columns(names: Sequence[str], request: Request, where: str) -> tuple[int, int] | None:
    """The positions of the two sides, if the names show them: as chosen, by language, or by role."""
    chosen = request.options.columns or (None, None)
    sides = [("source", request.source, chosen[0]), ("target", request.target, chosen[1])]
    found = [
        _with_name(names, name) if isinstance(name, str) else _for_side(names, side, language, request)
        for side, language, name in sides
    ]
    if not all(found):
        return None
    for (side, language, name), positions in zip(sides, found, strict=True):
        if len(positions) > 1 and not isinstance(name, int):
            raise ambiguous_variety(where, side, name or language, [names[position] for position in positions])
    return None if found[0] == found[1] else (found[0][0], found[1][0])


def required_columns(names: Sequence[str], request: Request, where: str) -> tuple[int, int]:
    """Like `named_columns`, where the names are known to be names. Chosen positions count too."""
    if not request.options.columns:
        if columns := named_columns(names, request, where):
            return columns
        raise OptionNeeded(
            f"{where}: cannot tell which of {listed(list(names))} are '{request.source}' and '{request.target}'.",
            f"{CHOOSE_COLUMNS}, or check {option('source')} and {option('target')}.",
        )
    positions = []
    for column in request.options.columns:
        found = _with_name(names, column) if isinstance(column, str) else list(range(len(names))[column - 1 : column])
        if len(found) != 1:
            raise OptionNeeded(
                f"{where} has {'more than one' if found else 'no'} column {column!r}; it has {listed(list(names))}.",
                f"{CHOOSE_COLUMNS}.",
            )
        positions.append(found[0])
    if positions[0] == positions[1]:
        raise OptionNeeded(f"{where}: source and target are the same column.", f"{CHOOSE_COLUMNS}.")
    return positions[0], positions[1]


def language_columns(names: Sequence[str], sides: tuple[int, int]) -> tuple[int, int] | None:
    """The positions of `source_lang` and `target_lang`, in a table whose rows each name their direction."""
    if not all(_role(names[side]) for side in sides):
        return None
    spelled = ["".join(words_of(name.rpartition(".")[2])) for name in names]
    source, target = (
        [index for index, name in enumerate(spelled) if re.fullmatch(f"({side})(lang|language|locale)", name)]
        for side in ("source|src", "target|tgt|trg")
    )
    return (source[0], target[0]) if source and target else None


def oriented(pair: Pair, languages: Sequence[str], request: Request) -> Iterator[Pair]:
    """The pair, turned round if its row runs the other way; nothing if its row is in other languages."""
    wanted = (request.source, request.target)
    reverse: bool | None = False
    if languages:
        source, target = (language_of_label(label, *wanted) or label.strip() for label in languages)
        reverse = is_reversed((source, target), *wanted)
    if reverse is None:
        request.counts["other_language"] += 1
    else:
        yield Pair(pair.target, pair.source, pair.line) if reverse else pair


def is_label(name: str, request: Request) -> bool:
    """Whether this names some language or some side, as a header's cell would."""
    return bool(_role(name) or language_of_label(name, request.source, request.target))


def _with_name(names: Sequence[str], wanted: str) -> list[int]:
    """`en` also finds the nested key `translation.en`."""
    goal = words_of(wanted)
    return (
        [index for index, name in enumerate(names) if name.strip() == wanted.strip()]
        or [index for index, name in enumerate(names) if words_of(name) == goal]
        or [index for index, name in enumerate(names) if words_of(name.rpartition(".")[2]) == goal and goal]
    )


def _for_side(names: Sequence[str], side: str, language: str, request: Request) -> list[int]:
    if {"source", "target"} <= set(map(_role, names)):  # beside which `id` is a key, and not Indonesian
        names = ["" if words_of(name) == ["id"] else name for name in names]
    tags = [language_of_label(name, request.source, request.target) for name in names]
    return (
        _with_name(names, language)
        or Language.of(language).best_fits([Language.of(tag) if tag else None for tag in tags])
        or [index for index, name in enumerate(names) if _role(name) == side]
    )


def _role(name: str) -> str | None:
    if name.rstrip().endswith("."):
        return None
    words = words_of(name)
    if len(words) == 2 and words[1] in ("text", "sentence", "segment", "string", "phrase"):
        words.pop()
    return next((side for side, known in _ROLE_NAMES.items() if "".join(words) in known), None)
