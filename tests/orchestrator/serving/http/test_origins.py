import pytest

from orchestrator.base.access import KeyDigest
from orchestrator.base.validation import validated
from orchestrator.serving.settings import EndpointSettings
from tests.orchestrator.serving.local import Watched, endpoint, served
from workers.base.errors import BadInput

PAGE = "https://pages.example"
NAMED = {"allow_origins": [PAGE]}
KEYED = {"key": KeyDigest.of("key")}
WIDE = {"host": "0.0.0.0", "allow_unauthenticated": True}
REBOUND = {"host": "pages.example:5000", "origin": "http://pages.example:5000"}
PREFLIGHT = {"origin": PAGE, "access-control-request-method": "POST", "access-control-request-headers": "content-type"}
CASES = [
    (
        {},
        [{}, {"host": "localhost:9", "origin": "http://localhost:9"}],
        [{"origin": PAGE}, {"origin": "null"}, {"origin": "http://127.0.0.1:9"}, REBOUND, {"host": "pages.example"}],
    ),
    (
        NAMED,
        [{"origin": PAGE}, {"origin": PAGE, "host": "pages.example"}],
        [{"origin": f"{PAGE}.other.example"}, {"origin": "http://pages.example"}, {"host": "other.example"}],
    ),
    ({"allow_origins": ["*"]}, [{"origin": PAGE}], [REBOUND]),
    (KEYED, [{"origin": PAGE}, REBOUND], []),
    (KEYED | NAMED, [{"origin": PAGE}, {"host": "other.example"}], [{"origin": "https://other.example"}]),
    (WIDE, [{"host": "a-service"}, {"host": "192.0.2.7", "origin": "http://192.0.2.7"}], [{"origin": PAGE}, REBOUND]),
]


@pytest.mark.parametrize(("settings", "allowed", "refused"), CASES)
def test_a_form_from_a_page_that_is_not_allowed_never_reaches_the_model(translator, settings, allowed, refused):
    watched, form = Watched(translator), {"q": "one", "api_key": "key"}
    with endpoint({served("toy"): watched}, settings=settings) as client:
        watched.batches.clear()
        for headers in refused:
            for reply in (
                client.post("/translate", data=form, headers=headers),
                client.get("/models", headers=headers),
            ):
                assert (reply.status_code, "--allow-origin" in reply.json()["error"]) == (403, True), headers
                assert "access-control-allow-origin" not in reply.headers
        assert not watched.batches
        for headers in allowed:
            assert client.post("/translate", data=form, headers=headers).status_code == 200, headers

        may_call = {"origin": PAGE} in allowed
        assert client.options("/translate", headers=PREFLIGHT).status_code == (200 if may_call else 403)
        for route, may_read in (("/languages", may_call), ("/models", False), ("/metrics", False)):
            assert ("access-control-allow-origin" in client.get(route, headers={"origin": PAGE}).headers) == may_read


def test_origins_are_taken_as_people_type_them():
    typed = ["HTTPS://App.example:443/", "http://localhost:3000", "http://[::1]:80", "moz-extension://a-b"]
    meant = ("https://app.example", "http://localhost:3000", "http://[::1]", "moz-extension://a-b")
    assert validated(EndpointSettings, {"allow_origins": typed}).allow_origins == meant
    for wrong in ("app.example", "https://app.example/page", "https://*.example", "null", ""):
        with pytest.raises(BadInput, match="is not an origin"):
            validated(EndpointSettings, {"allow_origins": [wrong]})
