"""The synthetic corpus's splits, and their files."""

from pathlib import Path
from random import Random

from workers.base.files import build_once, explaining_disk_errors
from workers.base.home import transduce_home
from workers.corpora.synthetic.grammar import Phrase, sentence

# Raise this with any change to what is generated, so that stored copies are not reused.
VERSION = 1
SIZES = {"dev": 300, "test": 300, "train": 20_000}
MAX_WORDS = 14
# In no split, so that translating them shows what a model has learned.
DEMONSTRATIONS = {
    "The dog sees the cat.": "Der Hund sieht die Katze.",
    "Today the old man gives the child a red book.": "Heute gibt der alte Mann dem Kind ein rotes Buch.",
    "The woman sleeps because the small dog has found the ball.": (
        "Die Frau schläft, weil der kleine Hund den Ball gefunden hat."
    ),
}


def generate() -> dict[str, list[Phrase]]:
    """No sentence occurs twice, within a split or across them."""
    random = Random(VERSION)
    distinct: dict[str, Phrase] = {}
    while len(distinct) < sum(SIZES.values()):
        drawn = sentence(random)
        if len(drawn.english.split()) <= MAX_WORDS and drawn.english not in DEMONSTRATIONS:
            distinct[drawn.english] = drawn
    sentences = list(distinct.values())
    # Short sentences run out first, so without a shuffle the splits would differ in length.
    random.shuffle(sentences)
    return {split: [sentences.pop() for _ in range(size)] for split, size in SIZES.items()}


def synthetic_folder() -> Path:
    folder = transduce_home() / "corpora" / f"synthetic-v{VERSION}"
    names = [f"{split}.{language}" for split in SIZES for language in ("en", "de")]
    with explaining_disk_errors(folder):
        return build_once(folder, _write, lambda made: all((made / name).is_file() for name in names))


def _write(folder: Path) -> None:
    for split, sentences in generate().items():
        for language, side in zip(("en", "de"), zip(*sentences, strict=True), strict=True):
            (folder / f"{split}.{language}").write_bytes("".join(f"{text}\n" for text in side).encode())
