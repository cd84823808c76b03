import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from workers.corpora import transfer
from workers.corpora.corpus_config import ReadOptions
from workers.corpora.reader import read_pairs


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Saves one file, and reads it as a list of (source, target)."""

    def read(name, content, source="en", target="de", skipped=None, **options):
        pairs = read_pairs([write(name, content)], source, target, ReadOptions(**options), skipped)
        return [pair[:2] for pair in pairs]

    return read


class Publisher(BaseHTTPRequestHandler):
    """Serves `server.files` with Range. Each request takes its faults from the next entry of `server.faults`."""

    def do_GET(self):
        faults = self.server.faults.pop(0) if self.server.faults else {}
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((self.path[1:], asked))
        content = faults.get("content", self.server.files.get(self.path[1:]))
        start = faults.get("start", asked)
        if content is None or start >= len(content) or "status" in faults:
            self.send_error(faults.get("status", 404 if content is None else 416))
            return
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        for name, value in faults.get("headers", {"Content-Length": len(content) - start}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[start:][: faults.get("drop_after")])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that stands in for the published addresses, and an empty home at `tmp_path / "home"`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.faults, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(transfer, "PAUSE_SECONDS", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
        # Loading the certificates would take most of each request's time.
        monkeypatch.setattr(transfer.httpx, "stream", partial(transfer.httpx.stream, verify=False))
        yield server
        server.shutdown()
