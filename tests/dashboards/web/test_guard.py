import pytest

import workers
from dashboards.web.guard import MAX_BODY_BYTES
from dashboards.web.pages import playground
from jobs.commands.shared.connection import bring_up
from tests.dashboards.reading import client_of
from tests.orchestrator.serving.local import endpoint, served
from tests.toy import untrained_model
from workers.base.errors import BadInput, WorkFailed

pytestmark = pytest.mark.usefixtures("empty_home")

QUESTION = {"model": "en-de/1", "text": "A dog."}


@pytest.mark.parametrize(
    ("listening", "header", "status"),
    [
        *(("127.0.0.1", own, 200) for own in ("127.0.0.1:8300", "LOCALHOST:9000", "[::1]:8300")),
        *(("127.0.0.1", foreign, 400) for foreign in ("other.example", "localhost.other.example", "192.0.2.7", "")),
        *(("127.0.0.1", odd, 400) for odd in ("other.example@localhost", "localhost/other.example", "[::1")),
        ("0.0.0.0", "192.0.2.7:8300", 200),
        ("0.0.0.0", "other.example", 400),
        ("box.example", "box.example:8300", 200),
    ],
)
def test_foreign_host_headers_are_refused(listening, header, status):
    assert client_of(host=listening).get("/health", headers={"Host": header}).status_code == status


def test_a_key_is_asked_for_everything_but_health(monkeypatch):
    monkeypatch.setenv("TRANSDUCE_API_KEY", "pass:wörd")
    client = client_of()
    assert client.get("/health").status_code == 200
    for path in ("/", "/curves/loss", "/static/1/page.js", "/runs/abcdef/log.txt"):
        assert client.get(path).status_code == 401
    assert client.post("/playground/translate", json=QUESTION).status_code == 401
    for wrong in (b"Basic !", b"Basic /w==", b"Bearer pass", b"Bearer", b"Basic \xff"):
        assert client.get("/", headers={b"Authorization": wrong}).status_code == 401
    assert client.get("/", auth=("anyone", "pass:wörd")).status_code == 200
    monkeypatch.setenv("TRANSDUCE_API_KEY", "key\n")
    assert client_of().get("/", headers={"Authorization": "Bearer key"}).status_code == 200


def test_up_refuses_to_listen_beyond_loopback_without_a_key(empty_home):
    with pytest.raises(BadInput, match="TRANSDUCE_API_KEY"):
        bring_up(None, "0.0.0.0", unauthenticated=False)
    assert not empty_home.exists()


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"json": QUESTION, "headers": {"Origin": "http://other.example"}}, 403, "Another site"),
        ({"json": QUESTION, "headers": {"Sec-Fetch-Site": "same-site"}}, 403, "Another site"),
        ({"content": b" " * (MAX_BODY_BYTES + 1)}, 413, "at most"),
        ({"json": QUESTION | {"text": "x" * 5001}}, 400, "text"),
        ({"json": QUESTION | {"beam": 0}}, 400, "beam"),
        ({"content": b"[" * 50_000, "headers": {"Content-Type": "application/json"}}, 400, "error"),
        ({"content": b'{"\\ud800": "\\ud800"}', "headers": {"Content-Type": "application/json"}}, 400, "error"),
        ({"json": QUESTION}, 503, "Ray is not running"),
    ],
)
def test_the_playground_refuses_with_a_reason(request_, status, words):
    reply = client_of().post("/playground/translate", **request_)
    assert reply.status_code == status and words in reply.text


def test_a_full_playground_refuses_at_once_and_frees_its_turns():
    client = client_of()
    for _ in range(playground.MAX_AT_ONCE + 1):
        assert "Ray is not running" in client.post("/playground/attention", json=QUESTION).text
    with playground._turns, playground._turns, playground._turns, playground._turns:
        assert "at a time" in client.post("/playground/attention", json=QUESTION).text


def test_the_playground_passes_its_key_on_and_says_how_to_give_it_one(tmp_path, monkeypatch):
    model = served("toy")
    with endpoint({model: workers.load(untrained_model(tmp_path / "model"), "cpu")}, key="right") as server:

        def ask(key):
            monkeypatch.setenv("TRANSDUCE_API_KEY", key)
            question = playground.Question(model=model.pinned, text="one")
            return playground._ask(str(server.base_url).rstrip("/"), model.as_json(), question, q="one")[0]

        assert ask("right")["model"] == "toy/1"
        for key in ("", "wrong"):
            with pytest.raises(WorkFailed, match="transduce up"):
                ask(key)
