"""Finds sentences with sentencex, and mends the cases in which it would cost a translation its words."""

import re
from collections.abc import Iterator, Sequence

import regex
import sentencex

from workers.base.language import Language
from workers.text.small_words import Lexicon, folded, lexicon_of
from workers.text.words import Span

# sentencex takes quadratic time on some text, so it is shown this much at once.
WINDOW = 1_000
# An emoji after fewer words than this is a word itself, as in "I ❤️ New York".
MIN_WORDS_BEFORE_SIGN = 3

# It never splits inside quotes or brackets, and a model given several sentences drops the later ones.
_HIDE_QUOTES = str.maketrans(dict.fromkeys("\"“”„«»‹›‘’‚'()[]「」『』（）", " "))
_GAP = re.compile(r"(?:\S*+\s+[»›](?=\s))?\S*+(\s)")
_CLOSERS = re.compile(r"[”’」』）)]*")
_INITIALS = re.compile(r"\w\.-?\w\.$")
_INNER_STOP = re.compile(r"[^\w\s,'\-](?=.)")
_LAST_WORDS = regex.compile(r"(?r)(?:(?P<before>\w++)\s++)?(?P<word>\w[\w.]*)\.")
_STOP = regex.compile(r"(?<![\w./])(?P<word>\w[\w.]*?)(?P<stop>[.!?…])(?=(?P<gap>\s*+)(?P<next>\p{L}++)[\s,'’])")
_NEXT_WORD = regex.compile(r"\s*+(\p{L}*+)")
_DOUBTFUL_STOP = re.compile(r"\w[.!?…]+\s+\w")
# These write an ordinal as "17.".
_ORDINAL_STOP = ("de", "da", "nb", "nn", "no", "fi", "et", "cs", "sk", "pl", "hu", "sl", "hr", "sr", "tr", "lv", "is")


def sentence_spans(text: str, language: Language, signs: Sequence[int] = ()) -> list[Span]:
    """Of one line. They leave out the white space between sentences, and nothing else.

    `signs` says where an emoji or a picture stood, which people put in place of a full stop.
    """
    lexicon = lexicon_of(language)
    cuts = {*_cuts(text, language), *_missed_cuts(text, lexicon)} if _INNER_STOP.search(text) else set()
    edges = sorted(cuts | {at for at in signs if _ends_at_sign(text, at, lexicon)})
    spans = (trimmed(text, start, end) for start, end in zip([0, *edges], [*edges, len(text)], strict=True))
    return [(start, end) for start, end in spans if start < end]


def trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())


def may_be_several(sentence: str) -> bool:
    """It has a stop that was taken for an abbreviation's."""
    return _DOUBTFUL_STOP.search(sentence) is not None


def ends_with_abbreviation(words: str, language: Language) -> bool:
    """Whether a full stop after them belongs to the last, as in "usw."."""
    lexicon, found = lexicon_of(language), _LAST_WORDS.match(words[-64:] + ".")
    if not found or found["word"][-1].isdigit():
        return False
    if lexicon.abbreviations:
        return len(found["word"]) > 1 and lexicon.is_abbreviation(found["word"])
    return "." in found["word"] or len(sentencex.segment(language.code, f"Xxx {found['word']}. Xxx")) == 1


def _cuts(text: str, language: Language) -> Iterator[int]:
    for end, following in _proposals(text.translate(_HIDE_QUOTES), language.code):
        before, after = text[max(0, end - 8) : end], text[following : following + 1]
        if after in ",;:" or (after.islower() and (_INITIALS.search(before) or text[end:following].strip())):
            continue
        if _goes_on(text, end, following, language):
            continue
        if gap := _GAP.match(text, end, following):
            yield gap.start(1)
        elif not before.isascii() and not before[-1].isascii():  # such as 。, which no space follows
            yield _CLOSERS.match(text, end, following).end()  # type: ignore[union-attr]


def _goes_on(text: str, end: int, following: int, language: Language) -> bool:
    """After an abbreviation that sentencex does not know, or an ordinal."""
    lexicon, last = lexicon_of(language), _LAST_WORDS.match(text, max(0, end - 64), end)
    if not last:
        return False
    word, next_word = last["word"], _NEXT_WORD.match(text, following)[1]
    opens = next_word[:1].isupper() and folded(next_word) in lexicon.openers
    if word.isdigit():
        is_led_up_to = lexicon.leads_on(last["before"] or "") and not opens
        return language.code in _ORDINAL_STOP and len(word) <= 3 and (next_word.islower() or is_led_up_to)
    if folded(word) in lexicon.titles or (len(word) == 1 and word.isupper() and language.code == "fr"):
        return not opens or word.islower()
    return folded(word) in lexicon.abbreviations and not next_word[:1].isupper()


def _missed_cuts(text: str, lexicon: Lexicon) -> Iterator[int]:
    """After an ellipsis or a word such as "no", and where the space was left out."""
    for match in _STOP.finditer(text):
        word, next_word = match["word"], match["next"]
        opens, is_plain = folded(next_word) in lexicon.openers, word in lexicon.plain_words
        if folded(word) in lexicon.titles or word.isdigit():
            continue
        if not match["gap"]:
            is_word = len(word) > 2 and word.isalpha()
            ends = next_word.istitle() and is_word and (opens or (word.islower() and len(next_word) > 2))
        elif next_word[0].isupper():
            ends = opens or is_plain or match["stop"] != "."
        else:
            ends = opens and is_plain
        if ends:
            yield match.end()


def _ends_at_sign(text: str, at: int, lexicon: Lexicon) -> bool:
    before, after = text[max(0, at - 100) : at].split(), text[at : at + 100].split()
    if len(before) < MIN_WORDS_BEFORE_SIGN or len(after) < 2 or not before[-1][-1].isalnum() or before[-1].isupper():
        return False
    opens = folded(after[0]) in lexicon.openers
    return after[0].istitle() and (opens or not (lexicon.capitalises_nouns or lexicon.leads_on(before[-1])))


def _proposals(text: str, language: str) -> Iterator[Span]:
    """Where a sentence ends, and where the next begins."""
    start = 0
    while True:
        *complete, _ = sentencex.segment(language, text[start : start + WINDOW]) or [""]
        last_window = start + WINDOW >= len(text)
        for sentence in complete:
            if sentence.strip():
                yield start + len(sentence.rstrip()), start + len(sentence)
            start += len(sentence)
        if last_window:
            return
        if not complete:
            start = max(text.rfind(" ", start, start + WINDOW - 50), start + WINDOW // 2)
