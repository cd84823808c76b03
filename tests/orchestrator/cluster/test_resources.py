import pytest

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
        ({"cpus_per_worker": 4}, [{"CPU": 2}, {"CPU": 2}], "4 a worker.*2 node"),
    ],
)
def test_a_job_that_can_never_fit_says_what_it_lacks(keys, nodes, lack):
    with pytest.raises(BadInput, match=lack):
        worker_shape(TrainConfig(**keys), nodes)
