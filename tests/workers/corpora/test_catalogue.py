import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from workers.corpora import catalogue
from workers.corpora.catalogue import catalogue_files, resolve_data
from workers.errors import BadInput, WorkFailed

CONTENT = {"val.en.gz": b"A dog.\n", "val.de.gz": b"Ein Hund.\n"}


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    """A loopback server that stands in for the published address. Yields the folder that it serves."""
    folder = tmp_path / "server" / "multi30k"
    folder.mkdir(parents=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(catalogue, "MULTI30K_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
        yield folder
        server.shutdown()


@pytest.fixture
def small_files(published, monkeypatch):
    for name, content in CONTENT.items():
        (published / name).write_bytes(content)
        monkeypatch.setitem(catalogue.MULTI30K_SHA256, name, hashlib.sha256(content).hexdigest())


def test_a_download_is_kept_and_a_damaged_copy_replaced(published, small_files):
    english, german = catalogue_files("multi30k", "dev", "en-US", "DE")
    (published / "val.en.gz").unlink()
    german.write_bytes(b"damaged")
    assert catalogue_files("multi30k", "dev", "de", "en") == (german, english)
    assert [english.read_bytes(), german.read_bytes()] == list(CONTENT.values())


@pytest.mark.parametrize(("spoil", "reason"), [(Path.unlink, "404"), (lambda path: path.write_text("x"), "checksum")])
def test_a_failed_download_leaves_nothing_and_names_the_mirror(published, small_files, tmp_path, spoil, reason):
    spoil(published / "val.en.gz")
    with pytest.raises(WorkFailed, match=f"{reason}.*TRANSDUCE_DATA_MIRROR.*multi30k/val.en.gz"):
        catalogue_files("multi30k", "dev", "en", "de")
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()]


def test_the_mirror_comes_first_and_is_verified(published, small_files, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_DATA_MIRROR", str(published.parent))
    assert resolve_data(["multi30k:dev"], "en", "de") == tuple(published / name for name in CONTENT)
    (published / "val.de.gz").write_bytes(b"edited")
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
