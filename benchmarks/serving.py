"""The endpoint under a bounded load on loopback, on a stack of its own: speed, version swaps, scaling and memory.

python -m benchmarks.serving MODEL multi30k:dev
"""

import argparse
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from tabulate import tabulate

from benchmarks.counting_model import save_counting_model
from benchmarks.interleaving import hardware, per_second, spread, table, take_turns
from benchmarks.own_stack import own_stack
from benchmarks.serving_load import DIRECTION, Answer, Client, ask_all, steady_load
from benchmarks.translation import multi30k
from orchestrator.client.startup import started_cluster
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import Cluster
from orchestrator.serving.deploy.control import endpoint_health, serve_models, served_models
from orchestrator.serving.settings import EndpointSettings
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from workers.corpora.catalogue import resolve_data
from workers.corpora.reader import read_pairs
from workers.engines import ENGINES
from workers.tasks.stored_models import open_translator
from workers.tokenizers.subwords import Tokenizer
from workers.translation.requests import TextRequest

CLIENTS = 32
LIST_SENTENCES = 16
SINGLE_REQUESTS = 40
MEMORY_REQUESTS, MEMORY_SAMPLES = 10_000, 5
PATIENCE_SECONDS = 300
TINY = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 64, "d_ff": 64, "heads": 2}
PROCESSES = {"replica": "ray::ServeReplica", "proxy": "ray::ProxyActor", "board": "ray::Board"}


def speed(url: str, folder: Path, texts: list[str], settings: EndpointSettings, rounds: int) -> None:
    translator = open_translator(folder, "cpu", settings.engine, settings.threads).towards(*DIRECTION)

    def in_process(texts: list[str]) -> None:
        for start in range(0, len(texts), CLIENTS):
            batch = list(map(TextRequest, texts[start : start + CLIENTS]))
            translator.translate_requests(batch, translator.decode)

    size = min(LIST_SENTENCES, max(1, len(texts) // CLIENTS))
    lists = [texts[start : start + size] for start in range(0, len(texts), size)]
    contenders = {
        "in-process": per_second(partial(in_process, texts), len(texts)),
        f"{CLIENTS} clients, one sentence a request": per_second(partial(ask_all, url, texts, CLIENTS), len(texts)),
        f"{CLIENTS} clients, lists of {size}": per_second(partial(ask_all, url, lists, CLIENTS), len(texts)),
    }
    in_process(texts[:CLIENTS])
    ask_all(url, texts[:CLIENTS], CLIENTS)
    print(f"\n{translator.engine_name}, {settings.threads} threads, one replica; in-process batches of {CLIENTS}\n")
    print(table(take_turns(contenders, rounds, warm_up=False), "sentences/s", ["in-process"]))
    [counts] = served_models(url) or []
    print(f"\nThe endpoint made {counts['batches']} batches of {counts['requests']} requests")

    with closing(Client(url)) as client:

        def over_http() -> None:
            if client.ask(texts[0]).model is None:
                raise SystemExit("A request failed.")

        singly = {"in-process": per_second(partial(in_process, texts[:1]), 1), "HTTP": per_second(over_http, 1)}
        direct, served = ([1000 / rate for rate in rates] for rates in take_turns(singly, SINGLE_REQUESTS).values())
    added = median(there - here for here, there in zip(direct, served, strict=True))
    print(f"\nOne client, ms: in-process {spread(direct, 1)}, HTTP {spread(served, 1)}, median added {added:.1f}")


def swaps(cluster: Cluster, folder: Path, texts: list[str], settings: EndpointSettings) -> None:
    """Promotes twice and rolls back once under load, and then kills the only replica."""
    records = Records()
    registry, runs = Registry(records), [records.create("benchmark", "train", {}) for _ in range(3)]
    for run in runs:
        log_model(records, run, folder, [])
    registry.promote(runs[0], "benchmark")
    url = serve_models(cluster, ["benchmark@champion"], settings)
    moves: list[Callable[[str], str]] = [*(partial(registry.promote, run) for run in runs[1:]), registry.roll_back]
    with steady_load(url, texts, CLIENTS) as answers:
        seconds = []
        for move in moves:
            moved, model = time.perf_counter(), f"benchmark/{move('benchmark')}"
            wait_until(partial(_answered_since, answers, moved, model))
            seconds.append(time.perf_counter() - moved)
            wait_until(lambda: (endpoint_health(cluster) or {})["replicas"] == {"RUNNING": 1})
    print(f"\nThree swaps under {CLIENTS} clients: {_outcome(answers)}; seconds to take effect {spread(seconds, 1)}")

    with steady_load(url, texts, CLIENTS) as answers:
        wait_until(lambda: len(answers) >= CLIENTS)
        [replica] = _processes(PROCESSES["replica"])
        replica.kill()
        killed = time.perf_counter()
        wait_until(partial(_answered_since, answers, killed, model))
        recovered = time.perf_counter() - killed
    print(f"The only replica killed: answering again after {recovered:.0f} s; {_outcome(answers)}")


def scaling(cluster: Cluster, folder: Path, texts: list[str], settings: EndpointSettings) -> None:
    url = serve_models(cluster, [str(folder)], settings.model_copy(update={"max_replicas": 2, "cpus_per_replica": 1}))
    with steady_load(url, texts, CLIENTS) as answers:
        started = time.perf_counter()
        wait_until(lambda: (endpoint_health(cluster) or {})["replicas"] == {"RUNNING": 2})
        seconds = time.perf_counter() - started
    print(f"\nUnder {CLIENTS} clients, a second replica was running after {seconds:.0f} s; {_outcome(answers)}")


def memory(url: str, texts: list[str]) -> None:
    """No text is sent twice, so that anything kept for each text would show."""
    rows, step = [], MEMORY_REQUESTS // MEMORY_SAMPLES
    for sent in range(step, MEMORY_REQUESTS + 1, step):
        ask_all(url, texts[sent - step : sent], CLIENTS)
        sizes = [sum(process.memory_info().rss for process in _processes(title)) for title in PROCESSES.values()]
        rows.append([sent, *(size / 2**20 for size in sizes)])
    print("\nResident MiB with a tiny model\n\n" + tabulate(rows, ["requests", *PROCESSES], "github", floatfmt=".1f"))


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"The endpoint did not get there in {PATIENCE_SECONDS} s.")
        time.sleep(0.2)


def _answered_since(answers: list[Answer], moment: float, model: str) -> bool:
    return any(answer.sent > moment and answer.model == model for answer in answers)


def _outcome(answers: list[Answer]) -> str:
    failed, longest = sum(answer.model is None for answer in answers), max(answer.seconds for answer in answers)
    return f"{failed} of {len(answers)} requests failed, the longest took {longest:.1f} s"


def _processes(title: str) -> list[psutil.Process]:
    """Among those of our own stack."""
    found = []
    for process in EmbeddedStack().members():
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(title):
                found.append(process)
    return found


def measure(scratch: Path, model: Path, texts: list[str], options: argparse.Namespace) -> None:
    settings = EndpointSettings(engine=options.engine, max_replicas=1, cpus_per_replica=options.threads)
    cluster = started_cluster(None)
    print(hardware())
    if "speed" in options.parts:
        speed(serve_models(cluster, [str(model)], settings), model, texts, settings, options.rounds)
    if "swaps" in options.parts:
        swaps(cluster, model, texts, settings)
    if "scaling" in options.parts:
        scaling(cluster, model, texts, settings)
    if "memory" in options.parts:
        pairs = multi30k("train")
        tokenizer = Tokenizer.learn((side for pair in pairs for side in pair), 1000)
        tiny = save_counting_model(scratch / "tiny", tokenizer, **TINY)
        memory(serve_models(cluster, [str(tiny)], settings), list(dict.fromkeys(source for source, _ in pairs)))


def main() -> None:
    parts = ["speed", "swaps", "scaling", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a MODEL that translates English to German")
    parser.add_argument("data", nargs="+", help="a test set, as for `transduce evaluate`")
    parser.add_argument("--every", type=int, default=1, help="take only each so-manyth sentence")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--engine", choices=ENGINES, default="auto")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    model = locate_model(options.model).folder
    texts = [pair.source for pair in read_pairs(resolve_data(options.data, *DIRECTION), *DIRECTION)]
    with own_stack() as scratch:
        measure(scratch, model, texts[:: options.every], options)


if __name__ == "__main__":
    main()
