"""The endpoint's application on a plain server, without Ray."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from orchestrator.base.access import KeyDigest
from orchestrator.serving.front import Front
from orchestrator.serving.http.api import build_api
from orchestrator.serving.replica.board import Board
from orchestrator.serving.replica.responder import Replica
from orchestrator.serving.replica.served_models import ServedModel
from orchestrator.serving.settings import EndpointSettings
from workers.base.directions import Directions
from workers.engines.predictor import LoadedModel
from workers.translation.translator import Translator


def served(name, source="en", target="de"):
    return ServedModel(name, "1", f"{name}/1", Directions.of(source, target), "")


class Watched:
    """A real translator whose batches are noted, can be held up, and fail on the word `poison`."""

    def __init__(self, translator):
        self._translator, self.batches, self.broken = translator, [], False
        self.gate = threading.Event()
        self.gate.set()

    def __getattr__(self, name):
        return getattr(self._translator, name)

    def towards(self, source, target):
        return self

    def search_parts(self, segments, *options):
        texts = [segment.text for _, segment in segments]
        self.batches.append(texts)
        assert self.gate.wait(60)
        if self.broken or any("poison" in text for text in texts):
            raise RuntimeError(f"cannot translate {texts}")
        return self._translator.search_parts(segments, *options)


def speaking(model, directions):
    """A toy model stands in for one of any languages."""
    if not isinstance(model, Translator) or model.directions == directions:
        return model
    return Translator(LoadedModel(model.network, model.tokenizer, model.decode, directions), model.engine)


@contextmanager
def endpoint(translators, key=None, board=None, settings=None, front=False, **options):
    board = board or Board()
    translators = {model: speaking(translator, model.directions) for model, translator in translators.items()}

    def ask_board(name, *given):
        return getattr(board, name)(*given)

    settings = EndpointSettings(**{"host": "127.0.0.1", "key": key and KeyDigest.of(key)} | (settings or {}))
    api = build_api(Replica(translators, ask_board, **options), settings)
    with serving(Front(api, ask_board) if front else api) as client:
        yield client


@contextmanager
def serving(app, **options):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(60)


def metric(client, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def soon(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
