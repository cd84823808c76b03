"""The languages that the endpoint offers, as `/languages` lists them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from orchestrator.serving.replica.served_models import ServedModel, choose, serving
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.tasks import TRANSLATION


def spellings(models: Sequence[ServedModel]) -> dict[Language, str]:
    """Each source and target, as the first model that has it spells it."""
    found: dict[Language, str] = {}
    for group in (group for model in serving(TRANSLATION, models) for group in model.directions.root):
        for tag in (*group.sources, *group.targets):
            found.setdefault(Language.of(tag), tag)
    return found


def languages(models: Sequence[ServedModel]) -> list[dict[str, Any]]:
    """The models' own codes come first, and then the plain ones, which are all that many clients know."""
    usual = spellings(models)
    pairs = dict.fromkeys(
        (usual[Language.of(source)], usual[Language.of(target)])
        for model in serving(TRANSLATION, models)
        for source, target in model.directions.fitting()
    )
    targets: dict[str, set[str]] = {}
    for source, target in (*pairs, *_plain_pairs(models, pairs, usual.values())):
        targets.setdefault(source, set()).add(target)
        targets.setdefault(target, set())
    return [{"code": code, "name": name_of(code), "targets": sorted(codes)} for code, codes in targets.items()]


def name_of(code: str) -> str:
    """In English. A code that is no language's stands for itself."""
    language = Language.of(code)
    return f"{language.name} ({code})" if language.name and language.details else language.name or code


def _plain_pairs(
    models: Sequence[ServedModel], pairs: Iterable[tuple[str, str]], tags: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Only those that a request may give: `pt` is not one beside both `pt-BR` and `pt-PT`."""
    plain = {tag: Language.of(tag).code if Language.of(tag).name else tag for tag in tags}
    varieties = Counter(plain.values())
    # Crossing `eng_Latn` with `de` too would double a list that is half a megabyte for 200 languages.
    forms = {tag: [code] if Language.of(tag) == Language.of(code) else [tag, code] for tag, code in plain.items()}
    for source, target in dict.fromkeys(each for pair in pairs for each in product(*map(forms.__getitem__, pair))):
        with suppress(BadInput):
            if varieties[source] > 1 or varieties[target] > 1:
                choose(models, source, target, None)
            if source != target:
                yield source, target
