"""The corpora that can be asked for by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workers.base.errors import BadInput
from workers.base.language import Language
from workers.corpora.download import Published, fetch

SPLITS = ("train", "dev", "test")
MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_SHA256 = {
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.fr.gz": "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
}


@dataclass(frozen=True)
class Entry:
    languages: tuple[str, ...]
    description: str
    # From a split and a language to a file of one sentence a line.
    locate: Callable[[str, str], Path]


def _multi30k_file(split: str, language: str) -> Path:
    stem = {"train": "train", "dev": "val", "test": "test_2016_flickr"}[split]
    name = f"{stem}.{language}.gz"
    return fetch(Published(f"multi30k/{name}", f"{MULTI30K_URL}/{name}", MULTI30K_SHA256[name]))


def _synthetic_file(split: str, language: str) -> Path:
    from workers.corpora.synthetic.corpus import synthetic_folder

    return synthetic_folder() / f"{split}.{language}"


def _wmt14_file(other: str, split: str, language: str) -> Path:
    from workers.corpora.wmt14 import wmt14_folder

    return wmt14_folder(other, split) / f"{split}.{language}"


CATALOGUE: Mapping[str, Entry] = {
    "multi30k": Entry(
        ("en", "de", "fr"),
        "Multi30k image descriptions (Elliott et al. 2016, 2017): 29,000 pairs; the test split is test2016",
        _multi30k_file,
    ),
    "synthetic": Entry(
        ("en", "de"),
        "Synthetic sentences from a small model-written grammar: 20,000 pairs, built in, for trying the pipeline",
        _synthetic_file,
    ),
    "wmt14-en-de": Entry(
        ("en", "de"),
        "WMT 2014 English-German (Bojar et al. 2014): about 4.5 million pairs; the test split is newstest2014",
        partial(_wmt14_file, "de"),
    ),
    "wmt14-en-fr": Entry(
        ("en", "fr"),
        "WMT 2014 English-French (Bojar et al. 2014): about 41 million pairs; the test split is newstest2014",
        partial(_wmt14_file, "fr"),
    ),
}


def catalogue_files(name: str, split: str, source: str, target: str) -> tuple[Path, ...]:
    """The source file and the target file, fetched or generated if need be."""
    if name not in CATALOGUE:
        raise BadInput(f"There is no corpus called {name!r}. The catalogue has {', '.join(CATALOGUE)}.")
    if split not in SPLITS:
        raise BadInput(f"{name} has no split {split!r}. Use {', '.join(f'{name}:{known}' for known in SPLITS)}.")
    entry = CATALOGUE[name]
    languages = [Language.of(tag).code for tag in (source, target)]
    if languages[0] == languages[1] or not set(languages) <= set(entry.languages):
        raise BadInput(f"{name} has no {source}-{target} pairs. Choose two of {', '.join(entry.languages)}.")
    return tuple(entry.locate(split, language) for language in languages)


def path_of(argument: str) -> Path:
    return Path(argument).expanduser() if argument[:2] == "~/" else Path(argument)


def resolve_data(arguments: Sequence[str], source: str, target: str) -> tuple[Path, ...]:
    """The files meant by DATA: one file, two aligned files, or a catalogue name with a split."""
    if len(arguments) not in (1, 2):
        raise BadInput(
            "DATA is one file that holds both sides, two aligned files, or a name with a split such as "
            f"multi30k:test; {len(arguments)} were given."
        )
    paths = tuple(map(path_of, arguments))
    name, colon, split = arguments[0].partition(":")
    is_named = (name in CATALOGUE and not paths[0].is_file()) or (split in SPLITS and not paths[0].exists())
    if len(arguments) == 2 or not is_named:
        return paths
    if not colon:
        raise BadInput(f"Say which split of {name}: {', '.join(f'{name}:{known}' for known in SPLITS)}.")
    return catalogue_files(name, split, source, target)
