import errno
import gzip
import hashlib
import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest

from workers.base.errors import BadInput, WorkFailed
from workers.corpora import wmt14
from workers.corpora.catalogue import catalogue_files
from workers.corpora.reader import read_pairs

# Written out, so that a slip in the product's own names cannot hide.
STEMS = {
    "europarl": ["training/europarl-v7.de-en", "training/europarl-v7.fr-en"],
    "commoncrawl": ["commoncrawl.de-en", "commoncrawl.fr-en"],
    "news-commentary": ["training/news-commentary-v9.de-en", "training/news-commentary-v9.fr-en"],
    "un": ["un/undoc.2000.fr-en"],
}


def text(part, language):
    """Three lines. English lacks its last newline, and the other side holds what Python takes for line ends."""
    return f"{part} en\n\nlast" if language == "en" else f"{part} {language}\n\na\rb\x85c\u2028d\n"


def sgml(tag, language, documents):
    body = "".join(f'<doc docid="{name}">\n<seg id="1">{name} &\n{language}</seg>\n</doc>\n' for name in documents)
    return f'<{tag} srclang="any">\n{body}</{tag}>\n'


@pytest.fixture(autouse=True)
def publish(server, monkeypatch):
    """Puts a tiny archive in the place of every published one. Call it to replace one."""

    def publish(key, members):
        archive = wmt14.ARCHIVES[key]
        name = archive.url.rpartition("/")[2]
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w" if name.endswith(".tar") else "w:gz") as tar:
            for member, content in members.items():
                content = content if isinstance(content, bytes) else content.encode()
                header = tarfile.TarInfo(member)
                header.size = len(content)
                tar.addfile(header, io.BytesIO(content))
        server.files[name] = content = buffer.getvalue()
        checksum = hashlib.new(archive.algorithm, content).hexdigest()
        local = replace(archive, url=f"{server.url}/{name}", checksum=checksum, size=archive.size and len(content))
        monkeypatch.setitem(wmt14.ARCHIVES, key, local)

    for key, stems in STEMS.items():
        publish(key, {f"{stem}.{side}": text(key, side) for stem in stems for side in (stem[-5:-3], "en")})
    giga = {f"giga-fren.release2.fixed.{side}.gz": gzip.compress(text("giga", side).encode()) for side in ("en", "fr")}
    publish("giga", giga)
    orders = {"en": "ab", "de": "ba", "fr": "ab"}
    publish("newstest2013", {f"test/newstest2013-src.{s}.sgm": sgml("srcset", s, ids) for s, ids in orders.items()})
    sides = {"src.en": sgml("srcset", "en", "cd"), "ref.de": sgml("refset", "de", "cd")}
    publish("newstest2014", {f"test-full/newstest2014-deen-{side}.sgm": content for side, content in sides.items()})
    assert all(archive.url.startswith(server.url) for archive in wmt14.ARCHIVES.values())
    return publish


def pairs(name, split, source, target):
    return [pair[:2] for pair in read_pairs(catalogue_files(name, split, source, target), source, target)]


def joined(tmp_path):
    return [path.name for path in (tmp_path / "home/corpora").glob("*/*") if path.suffix != ".lock"]


@pytest.mark.parametrize(("other", "count"), [("de", 3), ("fr", 5)])
def test_the_parts_are_joined_without_shifting_a_line(other, count):
    expected = [
        pair
        for part in [*STEMS, "giga"][:count]
        for pair in [(f"{part} en", f"{part} {other}"), ("", ""), ("last", "a\rb\x85c\u2028d")]
    ]
    assert pairs(f"wmt14-en-{other}", "train", "en", other) == expected
    assert pairs(f"wmt14-en-{other}", "train", other, "en") == [pair[::-1] for pair in expected]


def test_held_out_sets_are_matched_by_id_and_need_no_training_data(server, monkeypatch):
    monkeypatch.setattr(wmt14, "SEGMENTS", {"dev": 2, "test": 2})
    assert pairs("wmt14-en-de", "dev", "en", "de") == [("a & en", "a & de"), ("b & en", "b & de")]
    assert pairs("wmt14-en-de", "test", "de", "en") == [("c & de", "c & en"), ("d & de", "d & en")]
    assert [name for name, _ in server.requests] == ["test.tgz", "test-full.tgz"]


def test_a_test_set_of_another_size_is_refused():
    with pytest.raises(BadInput, match="has 2 segments, and newstest2014 has 3,003"):
        catalogue_files("wmt14-en-de", "test", "en", "de")


@pytest.mark.slow
@pytest.mark.parametrize("other", ["de", "fr"])
def test_the_real_sgml_gives_the_published_newstest2014(publish, shared_data, other):
    files = (shared_data / "wmt/sgm").glob("*.gz")
    publish("newstest2014", {f"test-full/{path.stem}": gzip.decompress(path.read_bytes()) for path in files})
    plain = read_pairs([shared_data / f"wmt/newstest2014.en-{other}.{side}.gz" for side in ("en", other)], "en", other)
    found = [[side.split() for side in pair] for pair in pairs(f"wmt14-en-{other}", "test", "en", other)]
    assert len(found) == 3003
    assert found == [[pair.source.split(), pair.target.split()] for pair in plain]


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"en": "a\nb", "de": "a\rb\n"}, r"commoncrawl\.de-en\.en has 2 lines and commoncrawl\.de-en\.de has 1"),
        ({"en": "", "de": ""}, "has 0 lines"),
        ({"en": "a\n"}, r"commoncrawl\.tgz has no file commoncrawl\.de-en\.de"),
    ],
)
def test_a_bad_part_is_refused_by_name(publish, tmp_path, sides, message):
    publish("commoncrawl", {f"commoncrawl.de-en.{side}": content for side, content in sides.items()})
    with pytest.raises(BadInput, match=message):
        catalogue_files("wmt14-en-de", "train", "en", "de")
    assert not joined(tmp_path)


def test_a_member_that_is_cut_short_is_refused(publish, tmp_path):
    publish("giga", {f"giga-fren.release2.fixed.{side}.gz": gzip.compress(b"a\n")[:-4] for side in ("en", "fr")})
    with pytest.raises(BadInput, match=r"fixed\.en\.gz in .*giga-fren\.tar: .*cut short"):
        catalogue_files("wmt14-en-fr", "train", "en", "fr")
    assert not joined(tmp_path)


def test_other_members_are_never_written(publish, tmp_path):
    strays = dict.fromkeys(["stray", "../stray", str(tmp_path / "stray")], "x")
    publish("commoncrawl", strays | {"./commoncrawl.de-en.en": "cat", "./commoncrawl.de-en.de": "Katze"})
    assert ("cat", "Katze") in pairs("wmt14-en-de", "train", "en", "de")
    assert not list(tmp_path.rglob("stray"))


def test_asking_again_needs_no_archive_unless_the_copy_is_damaged(server, tmp_path):
    english, german = catalogue_files("wmt14-en-de", "train", "en", "de")
    content = german.read_bytes()
    shutil.rmtree(tmp_path / "home/downloads")
    assert catalogue_files("wmt14-en-de", "train", "en", "de") == (english, german)
    assert len(server.requests) == 3
    german.write_bytes(content[:-5])
    (english.parent.parent / ".train.killed.draft").mkdir()
    assert catalogue_files("wmt14-en-de", "train", "en", "de")[1].read_bytes() == content
    assert joined(tmp_path) == ["train"]


def test_the_mirror_is_tried_first_for_each_archive(server, write, tmp_path, monkeypatch):
    (tmp_path / "wmt14").mkdir()
    for name in ("training-parallel-europarl-v7.tgz", "training-parallel-nc-v9.tgz"):
        write(f"wmt14/{name}", server.files[name])
    monkeypatch.setenv("TRANSDUCE_DATA_MIRROR", str(tmp_path))
    assert len(pairs("wmt14-en-de", "train", "en", "de")) == 9
    assert server.requests == [("training-parallel-commoncrawl.tgz", 0)]


def test_a_disk_that_fills_while_joining_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for archive in wmt14.ARCHIVES.values():
        wmt14.fetch(archive)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WorkFailed, match=r"train: No space left on device\. Free some space"):
        catalogue_files("wmt14-en-de", "train", "en", "de")
    assert not joined(tmp_path)


@pytest.mark.slow
def test_processes_that_ask_at_once_download_each_archive_once(server, write):
    script = """
import pickle, sys
from workers.corpora import wmt14
wmt14.ARCHIVES = pickle.load(open(sys.argv[1], "rb"))
print("ready", flush=True)
sys.stdin.read()
print((wmt14.wmt14_folder(sys.argv[2], "train") / "train.en").read_bytes().count(b"\\n"))
"""
    command = [sys.executable, "-c", script, write("archives", pickle.dumps(wmt14.ARCHIVES))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*command, other], **pipes) for other in ("de", "de", "fr")]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 3
    for process in processes:
        process.stdin.close()
    assert [(process.stdout.read(), process.wait()) for process in processes] == [("9\n", 0), ("9\n", 0), ("15\n", 0)]
    assert len(server.requests) == 5
