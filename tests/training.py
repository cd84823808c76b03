"""Plans for the toy job, and what runs them on plain ranks."""

from dataclasses import replace

import torch
from safetensors.torch import load_file

from orchestrator.spec.job import job_from
from orchestrator.tracking.model_folders import locate_model
from tests.toy import toy_job
from workers.base.locations import Location
from workers.dataset.preparation import prepare
from workers.training.cues import directions_to_train
from workers.training.plan import Observer, TrainingPlan


class Recorder(Observer):
    def __init__(self):
        self.points, self.validations, self.notices = {}, {}, []

    def progressed(self, step, metrics):
        self.points[step] = metrics

    def validated(self, step, evaluation):
        self.validations[step] = evaluation.metrics("dev")

    def notice(self, message):
        self.notices.append(message)


def train_on_rank(plan, recorder=None):
    from workers.training.loop import train

    recorder = recorder or Recorder()
    return train(plan, torch.device("cpu"), recorder), recorder


def plan_of(job, folder, run="run"):
    data = prepare(job.data, folder / "prepared")
    places = (Location(str(path)) for path in (data.folder, folder / run))
    outputs = job.data.task.encoding(data.tokenizer).output_size
    network = job.network_config(data.tokenizer.size, outputs)
    parent = locate_model(job.train.init_from) if job.train.init_from else None
    theirs = parent and parent.description.directions
    return TrainingPlan(
        network,
        job.train,
        job.decode,
        directions_to_train(job.data.wanted, data.tokenizer, theirs),
        *places,
        corpus_directions=[reading.direction for reading in job.data.readings("train")],
        parent_folder=parent and Location(str(parent.folder)),
        parent_directions=[each for each in job.data.wanted if theirs and theirs.fitting(*each)],
        ancestor=parent and parent.description.ancestor,
    )


def toy_plan(folder, run="run", dropout=0.1, dev=None, **train):
    raw = toy_job(folder, log_every=1, **train)
    raw["data"]["dev"] = dev or raw["data"]["dev"]
    plan = plan_of(job_from(raw), folder, run)
    return replace(plan, model=replace(plan.model, dropout=dropout))


def checkpoint_folder(plan, step):
    return (plan.run_folder / f"checkpoints/step-{step:09d}").cached()


def kept_steps(plan):
    return [int(folder.name.removeprefix("step-")) for folder in (plan.run_folder / "checkpoints").children()]


def weights(plan, step=None):
    return load_file((checkpoint_folder(plan, step) if step else plan.model_folder.cached()) / "weights.safetensors")
