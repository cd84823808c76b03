"""The scenarios of parallel_job.py run in one job on the shared stack, as preparation does."""

import json
import shlex
import sys

import pytest

from orchestrator.base.code_archive import CODE_ROOT
from orchestrator.cluster.ray_api import embedded_cluster
from tests.clusters.embedded.probes import ray_api
from tests.clusters.warm_starts import HOOK_FOLDER


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder, cluster = tmp_path_factory.mktemp("parallel"), embedded_cluster()
    job = {
        "entrypoint": shlex.join([sys.executable, "-m", "tests.clusters.embedded.parallel_job", str(folder)]),
        "runtime_env": {"env_vars": {"PYTHONPATH": f"{HOOK_FOLDER}:{CODE_ROOT}", "TRANSDUCE_HOME": str(folder)}},
    }
    name = ray_api("POST", "/api/jobs/", json=job).json()["submission_id"]
    try:
        cluster.wait(name, 240)
    finally:
        cluster.stop(name)
    assert (folder / "seen.json").exists(), cluster.logs(name)
    return json.loads((folder / "seen.json").read_text())


def test_a_few_items_never_leave_the_caller(seen):
    assert seen["few"] == {"in_order": True, "elsewhere": 0}


def test_an_endless_stream_comes_back_in_order_and_is_not_read_far_ahead(seen):
    assert seen["endless"]["in_order"]
    assert seen["endless"]["elsewhere"] > 0
    assert 0 < seen["endless"]["ahead"] <= 33


def test_a_cluster_with_no_free_cpu_holds_nothing_up_and_loses_no_cpu(seen):
    assert seen["full"] == {"in_order": True, "elsewhere": 0}


def test_the_item_of_a_killed_worker_is_not_lost(seen):
    assert seen["killed"] == {"in_order": True, "elsewhere": 0}


def test_bad_input_in_a_task_is_still_bad_input(seen):
    assert seen["refused"] == "BadInput"


def test_prepared_data_is_the_same_to_the_byte(seen):
    assert seen["prepared"]["on_ray"] == seen["prepared"]["alone"]
    assert seen["prepared"]["elsewhere"] > 0
