"""The words of the synthetic corpus. No English word has two German translations."""

from typing import Literal, NamedTuple

Gender = Literal["m", "f", "n"]
Case = Literal["nominative", "accusative", "dative"]


class Noun(NamedTuple):
    english: str
    german: str
    gender: Gender
    # Weak masculine nouns take -n in every case but the nominative.
    is_weak: bool = False


class Verb(NamedTuple):
    # Third person singular, infinitive and past participle.
    english: tuple[str, str, str]
    german: tuple[str, str, str]
    takes: Literal["nothing", "being", "thing", "readable", "dative", "recipient", "goal"]
    needs_person: bool = False
    perfect_auxiliary: str = "hat"


PEOPLE = (
    Noun("man", "Mann", "m"),
    Noun("woman", "Frau", "f"),
    Noun("child", "Kind", "n"),
    Noun("girl", "Mädchen", "n"),
    Noun("boy", "Junge", "m", is_weak=True),
    Noun("teacher", "Lehrer", "m"),
    Noun("doctor", "Arzt", "m"),
    Noun("neighbour", "Nachbar", "m", is_weak=True),
    Noun("father", "Vater", "m"),
    Noun("mother", "Mutter", "f"),
    Noun("sister", "Schwester", "f"),
    Noun("aunt", "Tante", "f"),
)
ANIMALS = (
    Noun("dog", "Hund", "m"),
    Noun("cat", "Katze", "f"),
    Noun("horse", "Pferd", "n"),
    Noun("bird", "Vogel", "m"),
    Noun("mouse", "Maus", "f"),
    Noun("sheep", "Schaf", "n"),
)
READABLES = (Noun("book", "Buch", "n"), Noun("letter", "Brief", "m"), Noun("newspaper", "Zeitung", "f"))
THINGS = (
    *READABLES,
    Noun("ball", "Ball", "m"),
    Noun("apple", "Apfel", "m"),
    Noun("key", "Schlüssel", "m"),
    Noun("flower", "Blume", "f"),
    Noun("bag", "Tasche", "f"),
    Noun("bottle", "Flasche", "f"),
    Noun("picture", "Bild", "n"),
    Noun("shirt", "Hemd", "n"),
)
ENCLOSURES = (
    Noun("garden", "Garten", "m"),
    Noun("park", "Park", "m"),
    Noun("forest", "Wald", "m"),
    Noun("house", "Haus", "n"),
    Noun("village", "Dorf", "n"),
    Noun("kitchen", "Küche", "f"),
    Noun("city", "Stadt", "f"),
)
LANDMARKS = (
    Noun("station", "Bahnhof", "m"),
    Noun("river", "Fluss", "m"),
    Noun("bridge", "Brücke", "f"),
    Noun("church", "Kirche", "f"),
    Noun("hotel", "Hotel", "n"),
)

_ANY_ADJECTIVES = (("old", "alt"), ("small", "klein"), ("big", "groß"), ("beautiful", "schön"))
BEING_ADJECTIVES = (*_ANY_ADJECTIVES, ("young", "jung"), ("tired", "müd"), ("happy", "glücklich"), ("clever", "klug"))
THING_ADJECTIVES = (*_ANY_ADJECTIVES, ("red", "rot"), ("green", "grün"), ("blue", "blau"), ("new", "neu"))
PLACE_ADJECTIVES = _ANY_ADJECTIVES

VERBS = (
    Verb(("sleeps", "sleep", "slept"), ("schläft", "schlafen", "geschlafen"), "nothing"),
    Verb(("plays", "play", "played"), ("spielt", "spielen", "gespielt"), "nothing"),
    Verb(("waits", "wait", "waited"), ("wartet", "warten", "gewartet"), "nothing"),
    Verb(("sings", "sing", "sung"), ("singt", "singen", "gesungen"), "nothing", needs_person=True),
    Verb(("works", "work", "worked"), ("arbeitet", "arbeiten", "gearbeitet"), "nothing", needs_person=True),
    Verb(("sees", "see", "seen"), ("sieht", "sehen", "gesehen"), "being"),
    Verb(("sees", "see", "seen"), ("sieht", "sehen", "gesehen"), "thing"),
    Verb(("hears", "hear", "heard"), ("hört", "hören", "gehört"), "being"),
    Verb(("finds", "find", "found"), ("findet", "finden", "gefunden"), "being"),
    Verb(("finds", "find", "found"), ("findet", "finden", "gefunden"), "thing"),
    Verb(("carries", "carry", "carried"), ("trägt", "tragen", "getragen"), "thing"),
    Verb(("buys", "buy", "bought"), ("kauft", "kaufen", "gekauft"), "thing", needs_person=True),
    Verb(("reads", "read", "read"), ("liest", "lesen", "gelesen"), "readable", needs_person=True),
    Verb(("helps", "help", "helped"), ("hilft", "helfen", "geholfen"), "dative", needs_person=True),
    Verb(("follows", "follow", "followed"), ("folgt", "folgen", "gefolgt"), "dative", perfect_auxiliary="ist"),
    Verb(("gives", "give", "given"), ("gibt", "geben", "gegeben"), "recipient", needs_person=True),
    Verb(("shows", "show", "shown"), ("zeigt", "zeigen", "gezeigt"), "recipient", needs_person=True),
    Verb(("brings", "bring", "brought"), ("bringt", "bringen", "gebracht"), "recipient", needs_person=True),
    Verb(("goes", "go", "gone"), ("geht", "gehen", "gegangen"), "goal", perfect_auxiliary="ist"),
    Verb(("runs", "run", "run"), ("rennt", "rennen", "gerannt"), "goal", perfect_auxiliary="ist"),
)
MODALS = (("can", "kann"), ("must", "muss"), ("wants to", "will"))
ADVERBS = (("today", "heute"), ("now", "jetzt"), ("sometimes", "manchmal"), ("perhaps", "vielleicht"))
CONJUNCTIONS = (("because", "weil"), ("although", "obwohl"), ("if", "wenn"))


class Preposition(NamedTuple):
    english: str
    german: str
    case: Case
    nouns: tuple[Noun, ...]


LOCATIONS = (
    Preposition("in", "in", "dative", ENCLOSURES),
    Preposition("at", "an", "dative", LANDMARKS),
    Preposition("behind", "hinter", "dative", LANDMARKS),
)
GOALS = (
    Preposition("to", "zu", "dative", LANDMARKS),
    Preposition("into", "in", "accusative", ENCLOSURES),
    Preposition("through", "durch", "accusative", ENCLOSURES),
)
CONTRACTIONS = {"in dem": "im", "in das": "ins", "an dem": "am", "zu dem": "zum", "zu der": "zur"}

DEFINITE_ARTICLES: dict[Case, dict[Gender, str]] = {
    "nominative": {"m": "der", "f": "die", "n": "das"},
    "accusative": {"m": "den", "f": "die", "n": "das"},
    "dative": {"m": "dem", "f": "der", "n": "dem"},
}
# The endings of "ein" and "mein".
INDEFINITE_ENDINGS: dict[Case, dict[Gender, str]] = {
    "nominative": {"m": "", "f": "e", "n": ""},
    "accusative": {"m": "en", "f": "e", "n": ""},
    "dative": {"m": "em", "f": "er", "n": "em"},
}
