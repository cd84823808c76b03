import json
import os
import signal
import sys
import time

import psutil
import pytest
import torch

from benchmarks.gpu.__main__ import PARTS, main
from benchmarks.gpu.supervisor import run_parts
from tests.forks import FORKS
from tests.needs import need_program


def without_large_libraries(_):
    """Importing one is then an error."""
    sys.modules.update(dict.fromkeys(["ray", "mlflow", "pyarrow", "ctranslate2"]))
    return {}


@pytest.mark.slow
def test_the_whole_proof_passes_on_a_cpu_without_large_libraries(tmp_path, monkeypatch):
    need_program("cc")
    monkeypatch.setattr("benchmarks.gpu.__main__.PARTS", {"alone": without_large_libraries} | PARTS)
    status = main(["--device", "cpu", "--output", str(tmp_path / "report.json")], FORKS)
    report = json.loads((tmp_path / "report.json").read_text())
    assert {name: part for name, part in report["parts"].items() if part["status"] != "passed"} == {}
    assert (status, report["passed"], list(report["parts"])) == (0, True, ["alone", *PARTS])
    assert report["parts"]["compiled"]["compilations"] == 3
    assert report["parts"]["big"]["times_the_plain_loop"] > 0


def right(_):
    return {"holds": {"sum": True}, "process": os.getpid()}


def wrong(_):
    return {"holds": {"sum": True, "product": False}}


def raising(_):
    raise RuntimeError("illegal memory access")


def crashing(_):
    os.kill(os.getpid(), signal.SIGKILL)


def hanging(_):
    time.sleep(600)


@pytest.mark.slow
def test_no_failure_stops_the_other_parts_and_the_time_limit_holds():
    parts = [right, wrong, right, raising, crashing, right]
    results = [result for _, result in run_parts(dict(enumerate(parts)), None, 60, 300, FORKS)]
    assert [each["status"] for each in results] == ["passed", "failed", "passed", "error", "crashed", "passed"]
    assert "illegal memory access" in results[3]["traceback"]
    assert results[0]["process"] == results[2]["process"] != results[5]["process"]
    assert not psutil.pid_exists(results[5]["process"])
    late = dict(run_parts({"hanging": hanging, "next": right}, None, 60, 0.5, FORKS))
    assert [each["status"] for each in late.values()] == ["timed out", "not run"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_it_says_so_at_once(capsys):
    with pytest.raises(SystemExit):
        main([])
    assert "finds no GPU" in capsys.readouterr().err
