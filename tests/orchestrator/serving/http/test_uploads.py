import json
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from orchestrator.serving import front
from orchestrator.serving.http import api, uploads
from orchestrator.serving.replica import metrics
from tests.orchestrator.serving.local import endpoint, metric, served, soon

HEAD = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\nExpect: 100-continue\r\n\r\n"
GO_ON = b"HTTP/1.1 100 Continue\r\n\r\n"


@pytest.fixture(params=["front", "replica alone"])
def client(request, translator, monkeypatch):
    for module in (api, front):
        monkeypatch.setattr(module, "MAX_UPLOADS", 3)
    with endpoint({served("toy"): translator}, front=request.param == "front") as client:
        yield client


def stalled(client):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)
    connection.sendall(HEAD)
    # The server sends this once it waits for the body, so the uploads join its queue in the order that they are made.
    assert connection.recv(len(GO_ON)) == GO_ON
    connection.sendall(b'{"q": ')
    return connection


def reply_on(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


def test_the_oldest_stalled_uploads_give_way_and_a_slow_one_is_answered(client):
    with ExitStack() as stack:
        *older, slow = [stack.enter_context(stalled(client)) for _ in range(5)]
        assert client.post("/translate", json={"q": "one"}).status_code == 200
        assert client.get("/health").status_code == 200
        assert [reply_on(each) for each in older[:3]] == [(503, {"error": "Too many uploads are under way."})] * 3
        slow.sendall(b'"one"}')
        assert reply_on(slow)[0] == 200


def test_a_body_has_a_deadline_and_a_hang_up_is_no_failure(client, monkeypatch):
    stalled(client).close()
    soon(lambda: metric(client, metrics.REQUESTS, route="/translate", status="499") == 1)
    monkeypatch.setattr(uploads, "BODY_SECONDS", 0.2)
    with stalled(client) as connection:
        assert reply_on(connection) == (408, {"error": "The body did not arrive within 0.2 s."})
        assert connection.recv(1) == b""
    soon(lambda: metric(client, metrics.REQUESTS, route="/translate", status="408") == 1)
    assert metric(client, metrics.REQUESTS, route="/translate") == 2
    assert metric(client, metrics.REPLICAS) == 1


def test_a_body_that_is_too_large_is_refused_whether_or_not_it_says_so(client):
    body = b" " * (uploads.MAX_BODY_BYTES + 1)
    for content in (body, iter([body, body])):
        reply = client.post("/translate", content=content)
        assert (reply.status_code, "larger than" in reply.json()["error"]) == (400, True)
