import gzip
import re
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pytest

from orchestrator.serving import front
from orchestrator.serving.replica import messages, metrics, responder, shelf
from orchestrator.serving.replica.board import Board
from tests.orchestrator.serving.local import Watched, endpoint, metric, served, soon
from tests.toy import toy_pairs
from workers.documents.document import Document

SUBTITLES = b"1\r\n00:00:01,000 --> 00:00:03,500\r\n<i>One two three.</i>\r\n"
FRENCH = "Les enfants sont allés à la gare ce matin."


def upload(client, name="film.srt", content=SUBTITLES, **fields):
    return client.post("/translate_file", data=fields, files={"file": (name, content)})


def download(client, reply):
    return client.get(reply.raise_for_status().json()["translatedFileUrl"])


def test_a_file_comes_back_from_any_replica_as_the_library_translates_it(translator):
    board, models = Board(), {served("toy"): translator}
    with endpoint(models, "key", board, front=True) as one, endpoint(models, "key", board, front=True) as other:
        assert [upload(one, api_key=key).status_code for key in ("", "wrong")] == [400, 403]
        fields = {"source": "en", "target": "de", "api_key": "key", "glossary": '{"two": "ZWEI"}'}
        reply, again = (upload(one, **fields).json() for _ in range(2))
        path = reply["translatedFileUrl"].removeprefix(str(one.base_url).rstrip("/"))
        assert re.fullmatch(r"/download_file/[0-9a-f]{48}\.srt", path) and path not in again["translatedFileUrl"]

        document = Document(SUBTITLES, "film.srt", "en", "de", glossary={"two": "ZWEI"})
        expected = document.write(translator.translate_requests(document.requests, translator.decode))
        assert (other.get(path).content, reply["warnings"], reply["model"]) == (*expected, "toy/1")
        assert b"ZWEI" in expected.content and b"00:00:01,000 --> 00:00:03,500\r\n" in expected.content
        assert other.get(path.replace(".srt", ".txt")).status_code == 404
        assert metric(other, metrics.REQUESTS, route="/download_file") == 2
        assert path not in other.get("/metrics").text


def test_a_word_file_may_be_larger_than_any_other_body(local):
    written, word = BytesIO(), docx.Document()
    word.add_paragraph().add_run("One two.").bold = True
    word.save(written)
    with ZipFile(written, "a") as package:
        package.writestr("word/media/picture.bin", bytes(3_000_000))
    result = download(local, upload(local, "Report.DOCX", written.getvalue())).content
    assert ZipFile(BytesIO(result)).read("word/media/picture.bin") == bytes(3_000_000)
    [paragraph] = docx.Document(BytesIO(result)).paragraphs
    assert paragraph.text != "One two." and paragraph.runs[0].bold


def test_a_download_is_never_a_page_and_its_name_stays_text(local):
    reply = upload(local, "../dir\\ü; <b>\u202e's.html", b"<script>alert(1)</script><p>one</p>")
    headers = download(local, reply).headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
    named = re.fullmatch(
        r"""attachment; filename="[\w .-]+"; filename\*=UTF-8''([\w%.]+)""", headers["content-disposition"]
    )
    assert unquote(named[1]) == "ü; <b>'s.de.html"
    behind_tls = local.post("/translate_file", files={"file": ("a.txt", b"")}, headers={"x-forwarded-proto": "https"})
    assert behind_tls.json()["translatedFileUrl"].startswith("https://")


def test_a_files_language_is_detected_or_taken_from_what_it_declares(translator, local):
    assert "French (fr)" in upload(local, "a.md", FRENCH.encode(), source="auto").json()["error"]
    assert upload(local, "a.md", FRENCH.encode(), source="en").is_success
    unit = '<body><trans-unit id="1"><source>OK</source></trans-unit></body>'
    files = {
        "fr.yml": f"fr:\n  trip: {FRENCH}\n".encode(),
        "a.xlf": f'<xliff version="1.2"><file source-language="fr-CA">{unit}</file></xliff>'.encode("utf-16"),
        "a.pot": f'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "{FRENCH}"\nmsgstr ""\n'.encode(),
    }
    with endpoint({served("en"): translator, served("fr", "fr"): translator}) as client:
        replies = [upload(client, *file, target="de").raise_for_status() for file in files.items()]
        assert {(each.json()["model"], each.json()["detectedLanguage"]["language"]) for each in replies} == {
            ("fr/1", "fr")
        }
        assert download(client, replies[0]).text.startswith("de:\n  trip: ")
    assert "'fr-CA'" in upload(local, "a.xlf", files["a.xlf"]).json()["error"]


def test_a_bad_upload_gets_a_400_that_names_the_cause_and_never_reaches_the_model(local):
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", bytes(messages.MAX_WORD_XML_BYTES + 1))
    [before] = local.get("/models").json()
    replies = {
        "a PDF file": upload(local, "a.pdf"),
        "is a table": upload(local, "a.csv"),
        "does not say which kind": upload(local, "film"),
        "a.json, line 1": upload(local, "a.json", b'{"a": '),
        "is compressed": upload(local, "a.yml", gzip.compress(b"a: one")),
        "is damaged": upload(local, "a.docx"),
        "not UTF-8": upload(local, "a.txt", "fünf Bäume".encode("cp1252")),
        "bytes of XML": upload(local, "a.docx", packed.getvalue()),
        "2,000,000 bytes": upload(local, "a.txt", b" " * (messages.MAX_TEXT_FILE_BYTES + 1)),
        "10,000,000 bytes": upload(local, "a.docx", bytes(messages.MAX_FILE_BYTES + 1_000_000)),
        "500,000 characters": upload(local, "a.txt", b"a" * (messages.MAX_DOCUMENT_CHARACTERS + 1)),
        "en to de": upload(local, target="fr"),
        "q is not a known field": upload(local, q="one"),
        "must be a file": local.post("/translate_file", json={"file": {"name": "a.txt", "content": "one"}}),
        "with its name": local.post("/translate_file", data={"source": "en"}),
        "with one file": local.post("/translate_file", files=[("file", ("a.txt", b"one"))] * 2),
        "glossary": local.post("/translate_file", params={"glossary": "x"}, files={"file": ("a.txt", b"one")}),
    }
    for cause, reply in replies.items():
        error = reply.json()["error"]
        assert (reply.status_code, cause in error, "--" in error) == (400, True, False), error
    assert local.get("/models").json() == [before]


def test_results_expire_and_only_downloaded_ones_give_way(translator, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_KEPT_BYTES", 25)
    with endpoint({served("toy"): translator}) as client:
        first, second, refused = (upload(client, "a.txt", b"0123456789") for _ in range(3))
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert download(client, second).content == download(client, second).content == b"0123456789"
        third = upload(client, "a.txt", b"0123456789")
        assert [download(client, each).status_code for each in (first, second, third)] == [200, 404, 200]
        monkeypatch.setattr(shelf, "KEPT_SECONDS", 0.01)
        time.sleep(0.02)
        assert [download(client, each).status_code for each in (first, third)] == [404, 404]


def test_without_the_board_files_are_unavailable_and_text_is_still_translated(translator):
    with endpoint({served("toy"): translator}, board=object()) as client:
        assert [upload(client).status_code, client.get("/download_file/a.txt").status_code] == [503, 503]
        assert client.post("/translate", json={"q": "one"}).is_success


@pytest.mark.parametrize(("module", "limit"), [(responder, "MAX_DOCUMENTS"), (front, "MAX_FORWARDED_FILES")])
def test_a_long_document_lets_a_short_request_by_and_keeps_further_files_out(translator, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    watched, text = Watched(translator), "\n\n".join(dict.fromkeys(source for source, _ in toy_pairs(24)))
    with endpoint({served("toy"): watched}, front=True, batch_cost=512) as client, ThreadPoolExecutor(2) as pool:
        watched.batches.clear()
        watched.gate.clear()
        long = pool.submit(upload, client, "a.txt", text.encode())
        soon(lambda: watched.batches)
        short = pool.submit(client.post, "/translate", json={"q": "hurry"})
        soon(lambda: metric(client, metrics.QUEUE_REQUESTS) == 1)
        assert upload(client).status_code == 503
        watched.gate.set()
        assert short.result().is_success and download(client, long.result()).text.count("\n\n") == text.count("\n\n")
        assert watched.batches[1] == ["hurry"] and len(watched.batches) > 4
        assert upload(client).is_success
