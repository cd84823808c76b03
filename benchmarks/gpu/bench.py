"""What the parts share: the device, the corpora, and jobs at the size that suits the device."""

import os
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist

from jobs.files.job_files import load_job
from model.loss import Objective
from model.transformer import Transformer
from workers.base.directions import Directions
from workers.base.locations import Location
from workers.dataset.preparation import prepare
from workers.dataset.prepared import PreparedData
from workers.training.micro_batches import Feed
from workers.training.plan import TrainingPlan

if TYPE_CHECKING:
    from workers.training.stepper import Stepper

# The checks need no download. They have the base model's layers, but only two in each stack.
SYNTHETIC = ("data.name=synthetic", "data.vocab_size=1000", "data.augment=false")
CHECKED = ("model.encoder_layers=2", "model.decoder_layers=2", "model.dropout=0", "train.batch_tokens=2000")
SMALL = (
    *("model.encoder_layers=1", "model.decoder_layers=1", "model.d_model=32", "model.d_ff=48", "model.heads=2"),
    *("train.batch_tokens=150", "decode.extra_length=0"),
)


@dataclass(frozen=True)
class Run:
    plan: TrainingPlan
    feed: Feed
    network: Transformer
    stepper: "Stepper"
    notices: list[str]


@dataclass(frozen=True)
class Bench:
    device_type: str
    folder: Path

    @property
    def is_small(self) -> bool:
        return self.device_type == "cpu"

    @property
    def device(self) -> torch.device:
        """Also makes this process the only rank."""
        return _joined(self.device_type, self.folder)

    def plan(self, preset: str, *keys: str, timed: bool = False, run: str = "run") -> TrainingPlan:
        """A timed job has Multi30k and its preset's vocabulary, however few subwords that corpus can fill."""
        is_real = timed and not self.is_small
        corpus = ("data.name=multi30k",) if is_real else SYNTHETIC
        job = load_job(preset, [*corpus, "train.workers=1", *keys, *(SMALL if self.is_small else ())])
        data = prepare(load_job("base", corpus).data, self.folder / "prepared")
        model = job.network_config(job.data.vocab_size if is_real else data.tokenizer.size)
        places = Location(str(data.folder)), Location(str(self.folder / run))
        return TrainingPlan(model, job.train, job.decode, Directions.of("en", "de"), *places)

    def start(self, plan: TrainingPlan) -> Run:
        """With the stepper that jobs use, and the same first weights each time."""
        device, notices = self.device, list[str]()
        from workers.training.stepper import Stepper

        feed, network = Feed(plan, PreparedData.at(plan.data_folder)), first_network(plan)
        stepper = Stepper(plan, feed, objective_of(plan, network), device, notices.append)
        return Run(plan, feed, network, stepper, notices)

    def wait(self) -> None:
        if not self.is_small:
            torch.cuda.synchronize()


def first_network(plan: TrainingPlan) -> Transformer:
    torch.manual_seed(plan.train.seed)
    return Transformer(plan.model)


def objective_of(plan: TrainingPlan, network: Transformer) -> Objective:
    return Objective(network, PreparedData.at(plan.data_folder).tokenizer.start_id, plan.train.label_smoothing)


@cache
def _joined(device_type: str, folder: Path) -> torch.device:
    # DeepSpeed reads these as it is imported, and NCCL needs no network but loopback.
    os.environ.update(RANK="0", WORLD_SIZE="1", LOCAL_RANK="0", DS_ACCELERATOR=device_type)
    os.environ.update(dict.fromkeys(["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"] * (sys.platform == "linux"), "lo"))
    torch._dynamo.config.recompile_limit = 64  # each part's network compiles the same functions anew
    device = torch.device("cuda:0" if device_type == "cuda" else "cpu")
    if device_type == "cuda":
        torch.cuda.set_device(device)
    else:  # traced all the same, but the CPU's code generator would take minutes
        torch.compiler.set_stance(force_backend="eager")
    backend = "nccl" if device_type == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{folder}/group-{uuid.uuid4()}", rank=0, world_size=1)
    return device
