"""Clients for the serving benchmark. They share the cores with the server, so they are the lightest there are."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import cycle, takewhile
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 120
DIRECTION = "en", "de"


@dataclass(frozen=True)
class Answer:
    model: str | None  # None if the request failed
    sent: float
    seconds: float


class Client:
    def __init__(self, url: str) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)

    def ask(self, text: str | list[str]) -> Answer:
        source, target = DIRECTION
        body, sent = json.dumps({"q": text, "source": source, "target": target}).encode(), time.perf_counter()
        try:
            self._connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            reply = json.loads(self._connection.getresponse().read())
        except (OSError, HTTPException, ValueError):
            self.close()
            reply = {}
        return Answer(reply.get("model"), sent, time.perf_counter() - sent)

    def close(self) -> None:
        self._connection.close()


def ask_all(url: str, texts: Sequence[str | list[str]], clients: int) -> list[Answer]:
    """Each client sends one request at a time, and its next as soon as it has the answer. None may fail."""

    def share(number: int) -> list[Answer]:
        with closing(Client(url)) as client:
            return [client.ask(text) for text in texts[number::clients]]

    with ThreadPoolExecutor(clients) as pool:
        answers = [answer for own in pool.map(share, range(clients)) for answer in own]
    if failed := sum(answer.model is None for answer in answers):
        raise SystemExit(f"{failed} of {len(answers)} requests failed.")
    return answers


@contextmanager
def steady_load(url: str, texts: Sequence[str], clients: int) -> Iterator[list[Answer]]:
    """Gives a list that grows as the answers come."""
    answers: list[Answer] = []
    done = threading.Event()

    def keep_asking(number: int) -> None:
        with closing(Client(url)) as client:
            for text in takewhile(lambda _: not done.is_set(), cycle(texts[number::clients])):
                answers.append(client.ask(text))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(keep_asking, number) for number in range(clients)]
        try:
            yield answers
        finally:
            done.set()
        for client in running:
            client.result()
