"""Draws an English sentence together with its one German translation."""

from random import Random
from typing import NamedTuple

from workers.corpora.synthetic import lexicon
from workers.corpora.synthetic.lexicon import Case, Noun, Preposition, Verb

Adjectives = tuple[tuple[str, str], ...]


class Phrase(NamedTuple):
    english: str
    german: str


class Clause(NamedTuple):
    """English has one word order. German's parts are kept apart, to be ordered by the clause's place."""

    english: str
    subject: str
    finite_verb: str
    middle: str
    closing_verb: str

    def main(self) -> str:
        return _join(self.subject, self.finite_verb, self.middle, self.closing_verb)

    def inverted(self) -> str:
        """After a fronted phrase, which leaves the verb in second place."""
        return _join(self.finite_verb, self.subject, self.middle, self.closing_verb)

    def subordinate(self) -> str:
        return _join(self.subject, self.middle, self.closing_verb, self.finite_verb)


def sentence(random: Random) -> Phrase:
    form = random.choices(["plain", "adverb", "place", "clause after", "clause before"], [36, 22, 7, 25, 10])[0]
    main = _clause(random, may_name_place=form in ("plain", "adverb"))
    if form == "plain":
        english, german = main.english, main.main()
    elif form in ("adverb", "place"):
        front = Phrase(*random.choice(lexicon.ADVERBS)) if form == "adverb" else _place(random, lexicon.LOCATIONS)
        english, german = f"{front.english} {main.english}", f"{front.german} {main.inverted()}"
    else:
        conjunction, other = Phrase(*random.choice(lexicon.CONJUNCTIONS)), _clause(random, may_name_place=False)
        reason = Phrase(f"{conjunction.english} {other.english}", f"{conjunction.german} {other.subordinate()}")
        if form == "clause after":
            english, german = f"{main.english} {reason.english}", f"{main.main()}, {reason.german}"
        else:
            english, german = f"{reason.english}, {main.english}", f"{reason.german}, {main.inverted()}"
    return Phrase(*(f"{text[0].upper()}{text[1:]}." for text in (english, german)))


def noun_phrase(determiner: str, adjective: tuple[str, str] | None, noun: Noun, case: Case) -> Phrase:
    """`determiner` is "the", "a" or "my"."""
    ending = lexicon.INDEFINITE_ENDINGS[case][noun.gender]
    article = {"the": lexicon.DEFINITE_ARTICLES[case][noun.gender], "a": f"ein{ending}", "my": f"mein{ending}"}
    if case == "dative" or (case, noun.gender) == ("accusative", "m"):
        adjective_ending = "en"
    elif determiner == "the" or noun.gender == "f":
        adjective_ending = "e"
    else:
        # A bare "ein" does not show the gender, so the adjective does.
        adjective_ending = "er" if noun.gender == "m" else "es"
    english = _join(adjective[0] if adjective else "", noun.english)
    german = _join(
        article[determiner],
        adjective[1] + adjective_ending if adjective else "",
        noun.german + ("n" if noun.is_weak and case != "nominative" else ""),
    )
    return Phrase(f"{'an' if determiner == 'a' and english[0] in 'aeiou' else determiner} {english}", german)


def _clause(random: Random, may_name_place: bool) -> Clause:
    verb = random.choice(lexicon.VERBS)
    subject = _being(random, "nominative", people_only=verb.needs_person)
    parts = _complements(random, verb)
    if may_name_place and verb.takes != "goal" and random.random() < 0.3:
        parts.append(_place(random, lexicon.LOCATIONS))
    tense = random.choices(["present", "perfect", "modal"], [55, 25, 20])[0]
    if tense == "present":
        english, finite, closing = verb.english[0], verb.german[0], ""
    elif tense == "perfect":
        english, finite, closing = f"has {verb.english[2]}", verb.perfect_auxiliary, verb.german[2]
    else:
        modal = Phrase(*random.choice(lexicon.MODALS))
        english, finite, closing = f"{modal.english} {verb.english[1]}", modal.german, verb.german[1]
    english = _join(subject.english, english, *(part.english for part in parts))
    return Clause(english, subject.german, finite, _join(*(part.german for part in parts)), closing)


def _complements(random: Random, verb: Verb) -> list[Phrase]:
    match verb.takes:
        case "being":
            return [_being(random, "accusative")]
        case "dative":
            return [_being(random, "dative")]
        case "thing" | "readable":
            nouns = lexicon.THINGS if verb.takes == "thing" else lexicon.READABLES
            return [_draw(random, nouns, lexicon.THING_ADJECTIVES, "accusative")]
        case "recipient":
            thing = _draw(random, lexicon.THINGS, lexicon.THING_ADJECTIVES, "accusative")
            return [_being(random, "dative", people_only=True), thing]
        case "goal":
            return [_place(random, lexicon.GOALS)]
    return []


def _being(random: Random, case: Case, people_only: bool = False) -> Phrase:
    nouns = lexicon.PEOPLE if people_only or random.random() < 0.5 else lexicon.ANIMALS
    return _draw(random, nouns, lexicon.BEING_ADJECTIVES, case)


def _place(random: Random, prepositions: tuple[Preposition, ...]) -> Phrase:
    preposition = random.choice(prepositions)
    place = _draw(random, preposition.nouns, lexicon.PLACE_ADJECTIVES, preposition.case, ("the", "the", "the", "a"))
    article, rest = place.german.split(" ", 1)
    opening = f"{preposition.german} {article}"
    return Phrase(f"{preposition.english} {place.english}", f"{lexicon.CONTRACTIONS.get(opening, opening)} {rest}")


def _draw(
    random: Random,
    nouns: tuple[Noun, ...],
    adjectives: Adjectives,
    case: Case,
    determiners: tuple[str, ...] = ("the", "the", "the", "a", "a", "my"),
) -> Phrase:
    adjective = random.choice(adjectives) if random.random() < 0.35 else None
    return noun_phrase(random.choice(determiners), adjective, random.choice(nouns), case)


def _join(*words: str) -> str:
    return " ".join(filter(None, words))
