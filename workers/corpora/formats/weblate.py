"""Tables as Weblate and the Translate Toolkit save them: a row may be fuzzy, and a cell guarded against Excel."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from workers.base.pair import Pair
from workers.corpora.mends import Mend

# A spreadsheet that saves the file again writes True in its own language.
_TRUE = {"true", "1", "x", "yes", "fuzzy", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar", "prawda"}
_TRUE |= {"pravda", "sant", "sand", "sann", "tosi", "igaz", "doğru", "истина"}
_GUARDED = re.compile(r"'(?:[-=+@%]|\\?\|)")
# A quotation, and the apostrophes of "it's" and "kids' hats".
_OWN_APOSTROPHES = re.compile(r"(?<=[\s(])'[^']*+'|(?<=\w)'(?=\w)|(?<=[^\W\d]{2}s)'(?= )")


class WeblateTable:
    def __init__(self, names: Sequence[str], sides: tuple[int, int], counts: Counter[str]) -> None:
        spelled = [name.strip().casefold() for name in names]
        self._fuzzy = spelled.index("fuzzy") if "fuzzy" in spelled else None
        self._counts = counts
        self.is_recognised = self._fuzzy is not None or {spelled[side] for side in sides} == {"source", "target"}

    def finished(self, pair: Pair, cells: Sequence[str]) -> Iterator[Pair]:
        """The row's pair as it was typed, unless it is not a finished translation."""
        if self._fuzzy is not None and not (pair.source.strip() and pair.target.strip()):
            self._counts["untranslated"] += 1
        elif self._fuzzy is not None and cells[self._fuzzy].strip().casefold() in _TRUE:
            self._counts["fuzzy"] += 1
        else:
            typed = Pair(_unguarded(pair.source), _unguarded(pair.target), pair.line)
            if typed != pair:
                self._counts[Mend.APOSTROPHE] += 1
            yield typed


def _unguarded(cell: str) -> str:
    """What could be a formula has an apostrophe before it or, in a download, around it. `'%s' is missing` has none."""
    if not _GUARDED.match(cell):
        return cell
    _, closing, rest = _OWN_APOSTROPHES.sub("", cell[1:]).partition("'")
    if not closing:
        return cell[1:]
    return cell if rest or not cell.endswith("'") else cell[1:-1].replace("\\|", "|")
