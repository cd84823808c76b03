"""Reads the dashboard's pages without a browser."""

import json
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from fastapi.testclient import TestClient
from typer.testing import CliRunner

from dashboards.web.app import create_app
from jobs.cli import app
from tests.command import eventually

VOID = ("meta", "link", "img", "input", "br")


def client_of(**options):
    return TestClient(create_app(**options), base_url="http://127.0.0.1:8300")


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, {name: value or "" for name, value in attributes})
        if tag in VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parsed(html):
    parser = _Parser()
    parser.feed(html)
    return parser.tree.close()


def visit(client, path, status=200):
    """The page once it has worked everything out."""

    def settled():
        reply = client.get(path)
        assert reply.status_code == status, reply.text
        return "data-pending" not in reply.text and reply.text

    return parsed(eventually(settled))


def printed(*arguments):
    """What the command line says of the same thing."""
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.stdout.split())


def part(page, identifier):
    [element] = page.iterfind(f".//*[@id='{identifier}']")
    return element


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def rows(element):
    return [list(map(text, row)) for row in element.iterfind(".//tbody/tr")]


def commands(element):
    return [text(code) for code in element.iter("code") if text(code).startswith("transduce ")]


def chart(page, name):
    return json.loads(part(page, f"chart-{name}").get("data-chart"))


def every_page(store):
    runs = [f"/runs/{store.strong}{tab}" for tab in ("", "/corpus", "/configuration", "/log")]
    others = [
        f"/runs/{store.failed}",
        f"/runs/{store.batch}",
        f"/sweeps/{store.sweep}",
        f"/compare?a={store.weak}&b=en-de",
    ]
    return ["/", *runs, *others, "/models", "/playground"]
