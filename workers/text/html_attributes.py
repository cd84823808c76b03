"""An HTML tag's attributes: those that a reader sees are translated, and those that name a language are set."""

import re
from typing import NamedTuple

from workers.base.language import Language
from workers.text.edits import Edit

ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?""")

_READ = {"alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder", "aria-roledescription"}
_READ_ON = {"option": "label", "optgroup": "label", "track": "label", "th": "abbr"}
_DESCRIPTIONS = re.compile(r"description|(?:og|twitter):(?:title|description|image:alt)")


class Value(NamedTuple):
    text: str  # in lower case
    start: int
    end: int
    is_quoted: bool


class Attributes:
    def __init__(self, element: str, page: str, start: int, end: int) -> None:
        self._element, self._start = element, start
        self._values: dict[str, Value] = {}
        for match in ATTRIBUTE.finditer(page, start, end):
            if match.lastindex and (group := match.lastindex) > 1:
                self._values.setdefault(match[1].lower(), Value(match[group].lower(), *match.span(group), group < 4))

    def __getitem__(self, name: str) -> str:
        return self._values[name].text if name in self._values else ""

    @property
    def forbid_translating(self) -> bool:
        return self["translate"] == "no" or "notranslate" in self["class"].split()

    def name_another_language(self, source: Language) -> bool:
        return bool(self["lang"] and source.name) and Language.of(self["lang"]).code != source.code

    def prose(self) -> list[Value]:
        names = _READ | {_READ_ON.get(self._element, "")}
        if self._element == "meta" and _DESCRIPTIONS.fullmatch(self["name"] or self["property"]):
            names.add("content")
        # A named button's value is sent with its form.
        if self._element == "input" and self["type"] in ("submit", "reset", "button") and not self["name"]:
            names.add("value")
        if self._element in ("link", "style"):  # their title is a name that the page's scripts may use
            return []
        return [value for name, value in self._values.items() if name in names and value.text.strip()]

    def language_edits(self, target: Language) -> list[Edit]:
        if not target.name:
            return []
        direction = target.locale.text_direction if target.locale else "ltr"
        wanted = {"lang": target.tag, "xml:lang": target.tag}
        is_page = self._element in ("html", "body")
        if is_page and self["dir"] != "auto":
            wanted["dir"] = direction
        edits = [Edit(value.start, value.end, wanted[name]) for name, value in self._values.items() if name in wanted]
        if self._element == "html":
            added = "".join(
                f' {name}="{text}"'
                for name, text in wanted.items()
                if name not in self._values and (name == "lang" or (name, text) == ("dir", "rtl"))
            )
            edits += [Edit(self._start, self._start, added)] * bool(added)
        return edits
