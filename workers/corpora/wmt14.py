"""WMT 2014 English-German and English-French, put together from the published archives."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

from workers.base.errors import BadInput
from workers.base.files import build_once, explaining_disk_errors, write_json
from workers.base.home import transduce_home
from workers.corpora.archives import read_members
from workers.corpora.corpus_config import ReadOptions, Request
from workers.corpora.download import Published, fetch
from workers.corpora.formats import wmt_sgml
from workers.textfiles.streams import Input

# Raise this with any change to the parts or to how they are joined, so that stored copies are not reused.
VERSION = 1
MANIFEST = "manifest.json"
SEGMENTS = {"dev": 3000, "test": 3003}
_REMEDY = "Unpack the archive yourself, mend the files, and name them in place of the catalogue's."


def _archive(
    url: str, checksum: str, algorithm: Literal["sha256", "md5"] = "sha256", size: int | None = None
) -> Published:
    return Published(f"wmt14/{url.rpartition('/')[2]}", url, checksum, algorithm, size)


ARCHIVES = {
    "europarl": _archive(
        "http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz",
        "0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7",
        size=657_632_379,
    ),
    "commoncrawl": _archive(
        "http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz",
        "c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5",
        size=918_311_367,
    ),
    "news-commentary": _archive(
        "http://www.statmt.org/wmt14/training-parallel-nc-v9.tgz",
        "cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485",
        size=80_418_416,
    ),
    "un": _archive(
        "http://www.statmt.org/wmt13/training-parallel-un.tgz",
        "29141b5c1eba149a94f7a59d3b1a834b2e47fe0f8758d68dcd77a3d3f497ee47",
        size=2_365_634_246,
    ),
    "giga": _archive(
        "http://www.statmt.org/wmt10/training-giga-fren.tar",
        "3ff8319f6919393520559bfbc7ad6a747ec81b3abc7be9993b338d4b017b4d9a",
        size=2_595_102_720,
    ),
    "newstest2013": _archive("https://statmt.org/wmt13/test.tgz", "48eca5d02f637af44e85186847141f67", "md5"),
    "newstest2014": _archive("https://statmt.org/wmt14/test-full.tgz", "a8cd784e006feb32ac6f3d9ec7eb389a", "md5"),
}


class Part(NamedTuple):
    archive: str
    # English, then the other language.
    members: tuple[str, str]


def parts(other: str, split: str) -> list[Part]:
    def part(archive: str, member: str) -> Part:
        return Part(archive, (member.format("en"), member.format(other)))

    if split == "dev":
        return [part("newstest2013", "test/newstest2013-src.{}.sgm")]
    if split == "test":
        stem = f"test-full/newstest2014-{other}en"
        return [Part("newstest2014", (f"{stem}-src.en.sgm", f"{stem}-ref.{other}.sgm"))]
    shared = [
        part("europarl", f"training/europarl-v7.{other}-en.{{}}"),
        part("commoncrawl", f"commoncrawl.{other}-en.{{}}"),
        part("news-commentary", f"training/news-commentary-v9.{other}-en.{{}}"),
    ]
    french = [part("un", "un/undoc.2000.fr-en.{}"), part("giga", "giga-fren.release2.fixed.{}.gz")]
    return shared + french if other == "fr" else shared


def wmt14_folder(other: str, split: str) -> Path:
    """The folder that holds SPLIT.en and SPLIT.OTHER. Each split is made alone, so testing needs no training data."""
    folder = transduce_home() / "corpora" / f"wmt14-en-{other}-v{VERSION}" / split
    names = [f"{split}.en", f"{split}.{other}"]

    def build(draft: Path) -> None:
        fetched = [(fetch(ARCHIVES[part.archive]), part) for part in parts(other, split)]
        outputs = [draft / name for name in names]
        pairs = {
            part.archive: _append_text(archive, part, outputs)
            if split == "train"
            else _write_segments(archive, part, outputs, other, SEGMENTS[split])
            for archive, part in fetched
        }
        write_json(draft / MANIFEST, {"format_version": 1, "pairs": pairs, "bytes": _sizes(draft, names)})

    with explaining_disk_errors(folder):
        return build_once(folder, build, lambda made: _is_complete(made, names))


def _is_complete(folder: Path, names: Sequence[str]) -> bool:
    """Goes by size, since hashing gigabytes would delay every command."""
    try:
        return bool(json.loads((folder / MANIFEST).read_bytes())["bytes"] == _sizes(folder, names))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _sizes(folder: Path, names: Sequence[str]) -> dict[str, int]:
    return {name: (folder / name).stat().st_size for name in names}


def _append_text(archive: Path, part: Part, outputs: Sequence[Path]) -> int:
    """Copies bytes, so that the stray \\r in News Commentary stays inside its line. Returns the number of pairs."""
    lines: Counter[str] = Counter()
    is_unfinished: dict[str, bool] = {}
    with ExitStack() as stack:
        files = {name: stack.enter_context(path.open("ab")) for name, path in zip(part.members, outputs, strict=True)}
        for name, chunk in read_members(archive, part.members):
            files[name].write(chunk)
            lines[name] += chunk.count(b"\n")
            is_unfinished[name] = not chunk.endswith(b"\n")
        for name in filter(is_unfinished.get, part.members):
            files[name].write(b"\n")
            lines[name] += 1
    first, second = part.members
    if lines[first] != lines[second] or not lines[first]:
        raise BadInput(
            f"{archive}: {first} has {lines[first]:,} lines and {second} has {lines[second]:,}, "
            f"so they cannot be paired. {_REMEDY}"
        )
    return lines[first]


def _write_segments(archive: Path, part: Part, outputs: Sequence[Path], other: str, expected: int) -> int:
    contents = dict.fromkeys(part.members, b"")
    for name, chunk in read_members(archive, part.members):
        contents[name] += chunk
    first, second = (Input(io.BytesIO(content), f"{name} in {archive}") for name, content in contents.items())
    pairs = list(wmt_sgml.read(first, second, Request("en", other, ReadOptions(), Counter())))
    if len(pairs) != expected:
        raise BadInput(f"{first.name} has {len(pairs):,} segments, and {part.archive} has {expected:,}. {_REMEDY}")
    for path, texts in zip(outputs, ([pair.source for pair in pairs], [pair.target for pair in pairs]), strict=True):
        path.write_bytes("".join(text.strip().replace("\n", " ") + "\n" for text in texts).encode())
    return len(pairs)
