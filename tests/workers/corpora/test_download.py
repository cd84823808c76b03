import errno
import hashlib
import os
import sys
from dataclasses import replace

import pytest

from workers.base.errors import WorkFailed
from workers.corpora.download import Published, fetch
from workers.textfiles import progress

CONTENT = bytes(range(250)) * 4


@pytest.fixture
def published(server):
    server.files["a.tgz"] = CONTENT
    return Published("set/a.tgz", f"{server.url}/a.tgz", hashlib.sha256(CONTENT).hexdigest(), size=len(CONTENT))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "home/downloads/set"
    folder.mkdir(parents=True)
    return folder


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize(
    ("faults", "offsets"),
    [
        pytest.param([{"drop_after": 200}] * 4, [0, 200, 400, 600, 800], id="dropped"),
        pytest.param([{"drop_after": 200, "headers": {}}], [0, 200], id="dropped without a length"),
        pytest.param([{"drop_after": 200}, {"start": 0}], [0, 200], id="range ignored"),
        pytest.param([{"drop_after": 200}, {"start": 100}], [0, 200, 0], id="wrong range"),
        pytest.param([{"drop_after": 200}, {"status": 503}], [0, 200, 200], id="busy"),
        pytest.param([{"headers": {"Content-Encoding": "gzip"}}], [0], id="archive labelled as an encoding"),
    ],
)
def test_a_download_survives_the_server(server, published, folder, faults, offsets):
    server.faults += faults
    assert fetch(published) == folder / "a.tgz"
    assert stored(folder) == {"a.tgz": CONTENT}
    assert [offset for _, offset in server.requests] == offsets


@pytest.mark.parametrize("size", [len(CONTENT), None])
@pytest.mark.parametrize(
    ("partial", "starts_afresh"),
    [(CONTENT[:300], False), (CONTENT, False), (b"x" * 300, True), (b"x" * 1000, True), (CONTENT + b"x", True)],
    ids=["sound", "whole", "corrupt", "corrupt and whole", "too long"],
)
def test_a_partial_file_is_continued_unless_it_is_corrupt(server, published, folder, size, partial, starts_afresh):
    (folder / "a.tgz.partial").write_bytes(partial)
    fetch(replace(published, size=size))
    assert stored(folder) == {"a.tgz": CONTENT}
    assert (("a.tgz", 0) in server.requests) == starts_afresh


def test_a_download_that_stalls_is_given_up_and_continued_later(server, published, folder):
    server.faults += [{"drop_after": 200, "start": 0}] * 4
    with pytest.raises(WorkFailed, match="200 bytes are kept"):
        fetch(published)
    assert stored(folder) == {"a.tgz.partial": CONTENT[:200]}
    assert fetch(published).read_bytes() == CONTENT
    assert server.requests[4:] == [("a.tgz", 200)]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"status": 404}, "404"),
        ({"content": CONTENT[::-1]}, "checksum"),
        ({"content": CONTENT * 2, "headers": {}}, "checksum"),
        ({"content": b"<html>Sign in</html>"}, "offers 20 bytes"),
    ],
)
def test_a_wrong_answer_leaves_nothing_and_names_the_mirror(server, published, folder, fault, reason):
    server.faults.append(fault)
    with pytest.raises(WorkFailed, match=f"{reason}.*TRANSDUCE_DATA_MIRROR.*set/a.tgz"):
        fetch(published)
    assert not stored(folder)


def test_a_full_disk_is_not_blamed_on_the_server(published, folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WorkFailed, match=r"a\.tgz: No space left on device\. Free some space.*TRANSDUCE_HOME"):
        fetch(published)
    assert "a.tgz" not in stored(folder)


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_a_bar_only_on_a_terminal(published, capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    fetch(published)
    out, err = capsys.readouterr()
    assert not out
    assert "Downloading a.tgz" in err and "100%" in err and err.endswith("\n")
    assert ("\r" in err) == ("100%|" in err) == on_terminal
