import pytest

from jobs.files.job_files import load_job, preset_names
from jobs.files.sweep_files import load_sweep
from orchestrator.cluster.resources import WorkerShape, worker_shape
from workers.base.errors import BadInput
from workers.training.train_config import TrainConfig


@pytest.mark.parametrize(
    ("keys", "nodes", "shape"),
    [
        ({}, [{"CPU": 2}], (2, 0)),
        ({"workers": 2}, [{"CPU": 2}], (1, 0)),
        ({"workers": 3}, [{"CPU": 8}, {"CPU": 4}], (4, 0)),
        ({"workers": 2}, [{"CPU": 4}, {"CPU": 16, "GPU": 2}], (2, 1)),
        ({"workers": 4, "min_workers": 1}, [{"CPU": 8}], (2, 0)),
        ({"workers": 4, "min_workers": 1}, [{"CPU": 2}], (1, 0)),
        ({"workers": 8, "min_workers": 2}, [{"CPU": 8, "GPU": 2}], (2, 1)),
        ({"gpus_per_worker": 0}, [{"CPU": 4, "GPU": 1}], (4, 0)),
    ],
)
def test_workers_share_what_the_cluster_has(keys, nodes, shape):
    assert worker_shape(TrainConfig(**keys), nodes) == WorkerShape(*shape)


@pytest.mark.parametrize(
    ("keys", "nodes", "lack"),
    [
        ({"workers": 3}, [{"CPU": 2}], "3 CPU.*has 2"),
        ({"gpus_per_worker": 1}, [{"CPU": 2}], "1 GPU.*has 0"),
        ({"workers": 2}, [{"CPU": 8, "GPU": 1}], "2 GPU.*has 1.*gpus_per_worker=0"),
        ({"cpus_per_worker": 2}, [{"CPU": 8}, {"CPU": 1, "GPU": 1}], "2 a worker beside its GPU"),
        ({"cpus_per_worker": 4}, [{"CPU": 2}, {"CPU": 2}], "4 a worker.*2 node"),
    ],
)
def test_a_job_that_can_never_fit_says_what_it_lacks(keys, nodes, lack):
    with pytest.raises(BadInput, match=lack):
        worker_shape(TrainConfig(**keys), nodes)


@pytest.mark.parametrize("name", [name for name in preset_names("job") if "cpu" in name or name == "quickstart"])
@pytest.mark.parametrize("gpus", [0, 1])
def test_a_preset_for_cpus_fits_a_small_machine_with_or_without_a_gpu(name, gpus):
    train = load_job(name).train
    assert worker_shape(train, [{"CPU": 2, "GPU": gpus}]).gpus * train.workers <= gpus


@pytest.mark.parametrize("name", [name for name in preset_names("job") if name.startswith(("base", "big"))])
def test_a_recipe_for_gpus_trains_on_cpus_only_if_told_to(name):
    cpus = [{"CPU": 64}]
    assert worker_shape(load_job(name, ["train.gpus_per_worker=0"]).train, cpus).gpus == 0
    if "cpu" not in name:
        with pytest.raises(BadInput, match=r"meant for GPUs.*train\.gpus_per_worker=0"):
            worker_shape(load_job(name).train, cpus)


def test_table_3_asks_for_gpus_and_its_small_form_does_not():
    for name, gpus in (("table3", 1), ("table3-cpu", None)):
        assert {job.train.gpus_per_worker for job in load_sweep(name)[1].values()} == {gpus}
