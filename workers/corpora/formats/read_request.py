"""What every reader is given besides the file."""

from collections import Counter
from dataclasses import dataclass

from workers.corpora.corpus_config import ReadOptions


@dataclass(frozen=True)
class Request:
    source: str
    target: str
    options: ReadOptions
    # Entries that are not pairs, by reason, and pairs that were changed, by `Mend`.
    counts: Counter[str]

    @property
    def tags(self) -> tuple[str, str]:
        """The language tags to look for in a file that has them. `columns` overrides the languages."""
        first, second = self.options.columns or (None, None)
        return (first, second) if isinstance(first, str) and isinstance(second, str) else (self.source, self.target)
