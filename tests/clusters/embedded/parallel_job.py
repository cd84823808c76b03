"""Puts `ray_mapper` through its scenarios inside a Ray job, and writes what it saw for test_parallel.py."""

import json
import os
import sys
import time
from itertools import count
from pathlib import Path

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from orchestrator.cluster.parallel import ray_mapper
from workers.base.errors import BadInput
from workers.base.files import sha256_of
from workers.corpora import chunks
from workers.dataset.data_config import DataConfig
from workers.dataset.preparation import prepare

DRIVER = os.getpid()


def located(item):
    time.sleep(0.02)
    return item, os.getpid()


def summary(results):
    return {
        "in_order": [item for item, _ in results] == list(range(len(results))),
        "elsewhere": sum(process != DRIVER for _, process in results),
    }


def endless():
    taken, results, ahead = count(1), [], 0

    def items():
        for item in count():
            nonlocal ahead
            ahead = max(ahead, next(taken) - len(results))
            yield item

    for result in ray_mapper()(located, items()):
        results.append(result)
        if summary(results)["elsewhere"] >= 10:
            break
    return summary(results) | {"ahead": ahead}


def full():
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    training = placement_group([{"CPU": node["CPU"]} for node in nodes])
    ray.get(training.ready())
    results = list(ray_mapper(0)(located, range(40)))
    remove_placement_group(training)
    return summary(results)


def killed(marker):
    def fatal(item):
        if os.getpid() != DRIVER:
            marker.touch()
            os._exit(1)
        return located(item)

    def items():
        numbers = count()
        while not marker.exists():
            yield next(numbers)
        yield from (next(numbers) for _ in range(5))

    return summary(list(ray_mapper(0)(fatal, items())))


def refused():
    def refuse(item):
        raise BadInput("no")

    try:
        list(ray_mapper(0)(refuse, range(5)))
    except BadInput as error:
        return type(error).__name__


def prepared(folder):
    chunks.CHUNK_PAIRS = 128
    train = folder / "train.tsv"
    train.write_text("".join(f"number {n % 2500} {'more ' * (n % 9)}\tZahl {n % 2500}\n" for n in range(3000)))
    config = DataConfig(source="en", target="de", train=str(train), vocab_size=330, max_length=10)
    processes = []

    def mapper(function, items):
        for result, process in ray_mapper(0)(lambda item: located(function(item)), items):
            processes.append(process)
            yield result

    def hashes(cache, **options):
        return {path.name: sha256_of(path) for path in prepare(config, folder / cache, **options).folder.iterdir()}

    result = {"alone": hashes("alone"), "on_ray": hashes("on_ray", mapper=mapper)}
    return result | {"elsewhere": sum(process != DRIVER for process in processes)}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    ray.init()
    seen = {
        "few": summary(list(ray_mapper()(located, range(4)))),
        "endless": endless(),
        "prepared": prepared(folder),
        "refused": refused(),
        "full": full(),
        "killed": killed(folder / "killed"),
    }
    (folder / "seen.json").write_text(json.dumps(seen))
