import hashlib
from pathlib import Path

import pytest

from workers.base.errors import BadInput
from workers.corpora import catalogue
from workers.corpora.catalogue import catalogue_files, resolve_data
from workers.corpora.wmt14 import ARCHIVES

CONTENT = {"val.en.gz": b"A dog.\n", "val.de.gz": b"Ein Hund.\n"}


@pytest.fixture(autouse=True)
def local_address(server, monkeypatch):
    monkeypatch.setattr(catalogue, "MULTI30K_URL", server.url)


@pytest.fixture
def small_files(server, monkeypatch):
    server.files.update(CONTENT)
    for name, content in CONTENT.items():
        monkeypatch.setitem(catalogue.MULTI30K_SHA256, name, hashlib.sha256(content).hexdigest())


def test_a_download_is_kept_and_a_damaged_copy_replaced(server, small_files):
    english, german = catalogue_files("multi30k", "dev", "en-US", "DE")
    del server.files["val.en.gz"]
    german.write_bytes(b"damaged")
    assert catalogue_files("multi30k", "dev", "de", "en") == (german, english)
    assert [english.read_bytes(), german.read_bytes()] == list(CONTENT.values())


def test_the_mirror_comes_first_and_is_verified(small_files, write, tmp_path, monkeypatch):
    (tmp_path / "multi30k").mkdir()
    mirrored = tuple(write(f"multi30k/{name}", content) for name, content in CONTENT.items())
    monkeypatch.setenv("TRANSDUCE_DATA_MIRROR", str(tmp_path))
    assert resolve_data(["multi30k:dev"], "en", "de") == mirrored
    mirrored[1].write_bytes(b"edited")
    with pytest.raises(BadInput, match="not the published file"):
        catalogue_files("multi30k", "dev", "en", "de")


def test_the_pinned_checksums_are_the_published_files(shared_data, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_DATA_MIRROR", str(shared_data))
    files = {
        path for split in catalogue.SPLITS for t in ("de", "fr") for path in catalogue_files("multi30k", split, "en", t)
    }
    assert len(files) == 9


@pytest.mark.parametrize(
    ("arguments", "target", "message"),
    [
        (["multi30k"], "de", "multi30k:train"),
        (["multi30k:val"], "de", "multi30k:dev"),
        (["multi31k:test"], "de", "multi30k, synthetic"),
        (["synthetic:test"], "fr", "en, de"),
        (["a", "b", "c"], "de", "3 were given"),
    ],
)
def test_bad_data_arguments_list_the_good_ones(arguments, target, message):
    with pytest.raises(BadInput, match=message):
        resolve_data(arguments, "en", target)


def test_paths_pass_through():
    assert resolve_data(["12:30.en", "b.de"], "en", "de") == (Path("12:30.en"), Path("b.de"))


def test_wmt14s_addresses_sizes_and_checksums_are_the_recorded_ones(shared_data):
    rows = [line.strip("| ").split("|") for line in (shared_data / "SOURCES.md").read_text("utf-8").split("\n")]
    recorded = {row[0].strip(): (row[1].strip(), row[2].strip()) for row in rows if row[0].startswith("http")}
    assert len(ARCHIVES) == 7
    for archive in ARCHIVES.values():
        assert recorded[archive.url] == (str(archive.size or ""), f"{archive.algorithm} {archive.checksum}")
