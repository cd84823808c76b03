"""Bulk translation on Ray Data: a batch through a killed engine and a killed driver, and a student's teacher."""

import gzip

import psutil

from orchestrator.client.submission import Submitted
from orchestrator.tracking.records import Records
from tests.clusters.actors import ACTORS, engines
from tests.clusters.embedded.probes import driver, ray_api
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job, toy_pairs, untrained_model
from workers.base.home import transduce_home
from workers.bulk.shards import SHARD_ITEMS, SHARDS_FOLDER, WAITING_FOLDER

SHARDS = 12


def test_a_batch_outlives_an_engine_and_its_resume_keeps_the_finished_shards(tmp_path):
    model, file, output = untrained_model(tmp_path / "model"), tmp_path / "in.en.gz", tmp_path / "out/in.en.gz"
    file.write_bytes(gzip.compress("".join(f"{line}\n" for line, _ in toy_pairs(SHARDS * SHARD_ITEMS)).encode()))
    job = Submitted(Records(), transduce_json("batch", model, file, "--output", output.parent, "--detach")["job_id"])

    def finished():
        found = (transduce_home() / "runs" / job.job_id / SHARDS_FOLDER).glob("*/[!.]*")
        return [each for each in found if each.parent.name != WAITING_FOLDER]

    eventually(finished, pause=0.02)
    psutil.Process(engines(ray_api("GET", ACTORS))[0]["pid"]).kill()
    before = len(finished())
    eventually(lambda: len(finished()) >= before + 2, pause=0.02)
    driver(job.job_id).kill()
    eventually(lambda: job.status()["status"] != "running")
    assert not output.exists()

    kept = len(finished()) * SHARD_ITEMS
    status = transduce_json("jobs", "resume", job.job_id)
    assert (status["status"], status["metrics"]["lines"]) == ("succeeded", SHARDS * SHARD_ITEMS)
    assert f"Resumed with {kept:,} lines already translated." in status["notices"]
    assert gzip.decompress(output.read_bytes()).decode() == transduce("translate", model, file).stdout


def test_a_job_has_its_teacher_translate_before_it_trains(quickstart, tmp_path):
    (text := tmp_path / "mono.en").write_text("The dog sees the cat.\nThe cat sees the dog.\n")
    job = toy_job(tmp_path, steps=2)
    job["data"]["train"] = [{"files": job["data"]["train"]}, {"files": str(text), "distill": "synthetic-en-de"}]
    status = transduce_json("train", write_yaml(tmp_path / "job.yaml", job))
    assert "synthetic-en-de/1" in str(Records().get(status["job_id"]).state.teachers)
    [shard] = transduce_home().glob("translations/*/[!.]*")
    assert transduce("translate", quickstart["model"], text).stdout.splitlines()[0] in shard.read_text()
