"""Files that have a program's keys, such as `gallery.photo.caption`, where one language's text should be."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, excerpt
from workers.corpora.corpus_config import option

SAMPLE_PAIRS = 200
MAX_KEY_CHARACTERS = 200
# In a catalogue any entry may be a key. Elsewhere a rare one is more likely a file name or an address.
_TELLING_SHARE = 0.05

_TOKEN = re.compile(rf"[!-~]{{1,{MAX_KEY_CHARACTERS}}}")
_KEY = re.compile(
    r"""(?=.*[A-Za-z]{3}) (?:
        [a-z_][\w-]+ (?: (?:\.|::) [\w-]+ (?:\[\d+\])? )+                # menu.open, but not OpenOffice.org
        | [\w-]{2,} (?:\.|::) (?: [A-Z][\w-]+ | [\w-]+\.[\w.-]+ )         # Menu.Open, Menu.file.open
        | \w{3}-\w{2}-\w{3} \. \w+                                       # a view of Xcode's, and its property
        | _* (?: [a-z\d]{2,} | [A-Z\d]{2,} | [A-Za-z\d]+_[A-Za-z\d]+ ) (?:_+[A-Za-z\d]+)+  # not E_xit, with a shortcut
        | [a-z]{3,} (?:[A-Z][a-z\d]+)+                                    # menuOpen, but not iPhone
    )""",
    re.VERBOSE,
)
# One such may be a word, as `e-mail`, `and/or` and `YouTube` are. A whole file of them is not.
_JOINED = re.compile(r"[A-Za-z]+(?:(?:[-:/.]|(?<=[a-z])(?=[A-Z\d]))[A-Za-z\d]++)++")
_NOT_A_WORD = re.compile(r"[a-z][A-Z]|\w[-_/,]\w|\d")


def without_keys(pairs: Iterator[Pair], name: str, is_catalogue: bool, counts: Counter[str]) -> Iterator[Pair]:
    """Refuses a file in which one side is keys throughout, and skips those of a file that also has text."""
    sample: list[Pair] = []
    try:
        sample.extend(islice(pairs, SAMPLE_PAIRS))
    finally:
        # Damage further on is not worth mending in a file that will be refused anyway.
        filled = [pair for pair in sample if pair.source and pair.target]
        _refuse_keys(filled, name)
        _refuse_keys([Pair(target, source, line) for source, target, line in filled], name)
    if not is_catalogue and sum(map(_has_key, filled)) <= _TELLING_SHARE * len(filled):
        yield from chain(sample, pairs)
        return
    for pair in chain(sample, pairs):
        if _has_key(pair):
            counts["key"] += 1
        else:
            yield pair


def keyed_file(name: str, sign: str) -> BadInput:
    return OptionNeeded(
        f"{name} is monolingual, with keys in place of one language's text: {sign}. Export it again with the source "
        "text, for example as TMX.",
        f"If these are the texts, name both sides with {option('columns', 'SOURCE,TARGET')}.",
    )


def _refuse_keys(sample: list[Pair], name: str) -> None:
    """If nearly every source is one token, and many are plainly keys. Others, such as `title`, look like words."""
    keys = [pair for pair in sample if _is_key(*pair[:2]) or (len(sample) > 2 and _names_a_sentence(*pair[:2]))]
    joined = [pair for pair in sample if _is_joined(pair.source) and not _is_joined(pair.target)]
    if len(joined) > max(2, 0.8 * len(sample)):
        keys = joined
    tokens = sum(bool(_TOKEN.fullmatch(pair.source)) for pair in sample)
    if 3 * len(keys) > len(sample) and tokens >= 0.9 * len(sample):
        raise keyed_file(name, f"line {keys[0].line} has '{excerpt(keys[0].source, 60)}'")


def _has_key(pair: Pair) -> bool:
    return _is_key(pair.source, pair.target) or _is_key(pair.target, pair.source)


def _is_key(text: str, translation: str) -> bool:
    """A file name or an identifier that is meant as text comes back in its translation, or as another such."""
    return bool(
        _TOKEN.fullmatch(text)
        and _KEY.fullmatch(text)
        and translation
        and text.casefold() not in translation.casefold()
        and not re.fullmatch(r"\S*(?:_|\w\.\w)\S*|.*\b_\w.*", translation[:MAX_KEY_CHARACTERS])
    )


def _is_joined(text: str) -> bool:
    return bool(_TOKEN.fullmatch(text) and _JOINED.fullmatch(text))


def _names_a_sentence(text: str, translation: str) -> bool:
    """A hash, a number or `welcome-text` could be text, but would not take a whole sentence to translate."""
    is_sentence = len(translation.split(maxsplit=4)) > 3 or translation.endswith("。")
    return bool(is_sentence and _TOKEN.fullmatch(text) and _NOT_A_WORD.search(text))
