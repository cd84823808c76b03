"""The judgement of machines that are described, and `doctor` on this one."""

import json
import socket
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from orchestrator.base.processes import LOOPBACK, free_port
from orchestrator.cluster.checks import machine, problems
from orchestrator.cluster.checks.gpus import Gpu, GpuSetup, count_gpus, gpu_findings, read_setup
from tests.command import transduce

H100, V100 = Gpu("H100", (9, 0), 80 * 10**9), Gpu("V100", (7, 0), 32 * 10**9)
SOUND = GpuSetup(2, "2.13.0+cu130", (13, 0), (13, 1), (7, 5), (H100, H100), True, True, 10**10)


def test_sound_gpus_are_listed_and_having_none_is_no_problem():
    findings = list(gpu_findings(SOUND))
    assert [each[:2] for each in findings] == [(subject, "ok") for subject in ("driver", "gpus", "nccl", "cublas")]
    assert findings[1].detail == "2 × H100 with 80 GB"
    assert not problems(gpu_findings(GpuSetup(0, "2.13.0+cpu")))
    assert not problems(gpu_findings(replace(SOUND, build=(12, 8), driver=(12, 2))))


@pytest.mark.parametrize(
    ("change", "subject", "level", "remedy"),
    [
        ({"build": None}, "driver", "problem", "torch==2.13.0"),
        ({"driver": None}, "driver", "problem", "LD_LIBRARY_PATH"),
        ({"driver": (12, 8), "seen": ()}, "driver", "problem", "driver 580 or later, or run: pip"),
        ({"driver": (11, 4), "seen": ()}, "driver", "problem", "driver 580 or later."),
        ({"seen": (H100,)}, "gpus", "problem", "nvidia-smi"),
        ({"seen": (H100, V100)}, "gpus", "problem", "cu126"),
        ({"has_nccl": False}, "nccl", "problem", "torch==2.13.0"),
        ({"shared_memory_bytes": 2**26}, "nccl", "warning", "--shm-size"),
        ({"has_cublas_12": False}, "cublas", "warning", "nvidia-cublas-cu12"),
    ],
)
def test_each_fault_is_found_once_with_its_remedy(change, subject, level, remedy):
    [found] = (each for each in gpu_findings(replace(SOUND, **change)) if each.level != "ok")
    assert (found.subject, found.level) == (subject, level)
    assert remedy in found.remedy


def test_the_oldest_gpu_of_a_build_is_read_from_its_list_of_targets(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100", "sm_75", "sm_90a", "compute_120"])
    setup = read_setup(1)
    assert (setup.build, setup.oldest_capability) == ((13, 0), (7, 5))


@pytest.mark.parametrize(("free", "level"), [(10**8, "problem"), (10**9, "warning"), (10**11, "ok")])
def test_a_disk_is_judged_by_its_free_space(free, level, tmp_path, monkeypatch):
    monkeypatch.setattr(machine.shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    assert machine.disk(tmp_path / "not/yet", machine.AMPLE_FREE_BYTES, "").level == level


def test_a_taken_port_is_named():
    with ExitStack() as stack:
        port = stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
        found = machine.ports(LOOPBACK, {"ray": port, "mlflow": free_port()})
    assert found.level == "warning"
    assert f"hold {port} (ray), so" in found.detail


@pytest.mark.slow
def test_doctor_fails_only_for_what_would_stop_a_job(tmp_path):
    env = {"CC": "no-such-compiler", "CUDA_VISIBLE_DEVICES": ""}
    report = json.loads(transduce("doctor", "--json", env=env).stdout)
    levels = {check["subject"]: check["level"] for check in report["checks"]}
    assert report["ok"] and levels.keys() == {"libraries", "gpus", "compiler", "disk", "ports", "storage"}
    assert levels["compiler"] == "warning"
    (tmp_path / "file").touch()
    nobody = f"http://{LOOPBACK}:{free_port()}"
    done = transduce("doctor", "--storage", tmp_path / "file/below", "--address", nobody, expect=1)
    assert [line.split()[1] for line in done.stdout.splitlines() if "problem" in line] == ["ray", "storage"]


@pytest.mark.slow
def test_a_recipe_for_gpus_is_refused_before_anything_is_fetched_or_started(tmp_path):
    if count_gpus():
        pytest.skip("needs a machine without a GPU")
    done = transduce("train", "base", env={"TRANSDUCE_HOME": str(tmp_path)}, expect=2)
    assert "train.gpus_per_worker=0" in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
