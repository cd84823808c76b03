"""A language's plural forms, as gettext numbers them."""

import gettext
import re
from typing import NamedTuple

from translate.lang.data import get_language

from workers.base.language import Language

_RULE = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
# Those that a model handles best come first.
_EXAMPLES = (5, 4, 3, 2, *range(6, 200), 0, 1_000_000)


class Form(NamedTuple):
    is_for_one: bool  # and the language sets one apart from most other numbers
    example: int | None  # another number that takes it


def usual_rule(language: Language) -> str:
    """Empty if it is not known."""
    known = get_language(f"{language.code}_{language.region}") or get_language(language.code)
    known = known or (get_language("zh_CN") if language.code == "zh" else None)
    return f"nplurals={known[1]}; plural={known[2]};" if known else ""


def plural_forms(rule: str) -> list[Form]:
    """Empty if the rule cannot be read."""
    if not (found := _RULE.match(rule)):
        return []
    try:
        form_for = gettext.c2py(found[2])
        examples = {form_for(number): number for number in reversed(_EXAMPLES)}
        return [Form(form_for(1) == index != form_for(5), examples.get(index)) for index in range(int(found[1]))]
    except (ValueError, ZeroDivisionError):
        return []
