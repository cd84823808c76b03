"""A Ray job. It prints what two GPU workers tell DeepSpeed, while another task holds one of their node's."""

import json
import os
import tempfile
from pathlib import Path

import ray
import ray.train

from orchestrator.cluster.resources import worker_shape
from orchestrator.kinds.train import rendezvous
from orchestrator.kinds.train.worker_group import _Trainer, scaling
from workers.training.train_config import TrainConfig


class WithoutNccl(rendezvous._Backend):
    def on_start(self, worker_group, backend_config):
        def describe():
            device, visible = rendezvous.take_place(), os.environ["CUDA_VISIBLE_DEVICES"].split(",")
            deepspeeds = visible[int(os.environ["LOCAL_RANK"])]
            return {"reserved": str(*ray.get_gpu_ids()), "used": [visible[device.index], deepspeeds], "seen": visible}

        backend_config.result.write_text(json.dumps(worker_group.execute(describe)))


class Config(rendezvous.PrivateRendezvous):
    backend_cls = WithoutNccl


if __name__ == "__main__":
    ray.init()
    other = ray.util.placement_group([{"GPU": 1}])
    other.wait(60)
    train, config = TrainConfig(workers=2), Config()
    shape = worker_shape(train, [node["Resources"] for node in ray.nodes() if node["Alive"]])
    with tempfile.TemporaryDirectory() as folder:
        config.result = Path(folder, "result")
        run = ray.train.RunConfig(storage_path=folder)
        _Trainer(lambda: None, backend_config=config, scaling_config=scaling(train, shape), run_config=run).fit()
        print(f"\nworkers: {config.result.read_text()}")
