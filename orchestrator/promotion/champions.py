"""The one way in which a model becomes a name's champion: through the gate, unless the user forces it."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from orchestrator.base.credentials import without_credentials
from orchestrator.base.model_names import check_model_name
from orchestrator.cluster.job_status import address_of
from orchestrator.cluster.ray_api import cluster_at
from orchestrator.promotion.gate import Gate, Verdict
from orchestrator.serving.deploy.control import endpoint_url, served_models
from orchestrator.serving.deploy.served_record import remembered
from orchestrator.tracking.imported_models import delivery_of, give_dev_set, import_model, snapshot
from orchestrator.tracking.model_folders import LocatedModel, recorded_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import ChampionChanged, Registry
from orchestrator.tracking.retries import patiently
from orchestrator.tracking.run_state import RunState
from workers.base.directions import Example
from workers.base.errors import BadInput, WorkFailed
from workers.engines import ENGINES
from workers.tasks import task_of

MAX_THREADS = 8
MAX_ERROR_CHARACTERS = 500


@dataclass(frozen=True)
class Promotion:
    name: str
    version: str | None  # the candidate's, if it has one
    champion: str | None  # afterwards
    verdict: Verdict

    def as_json(self) -> dict[str, Any]:
        promoted = self.verdict.refusal is None
        versions = {"name": self.name, "version": self.version, "champion": self.champion}
        return versions | {"promoted": promoted} | asdict(self.verdict)


def promote(
    records: Records,
    model: LocatedModel,
    name: str,
    force: bool = False,
    data: Sequence[Example] = (),
    engine: str | None = None,
    say: Callable[[str], None] = print,
) -> Promotion:
    """`data` takes the place of the model's dev set. A model that is refused leaves no trace."""
    check_model_name(name)
    registry = Registry(records)
    with ExitStack() as stack:
        if delivery := model.delivery or delivery_of(records, model.folder, model.description):
            model = recorded_model(records, delivery)
        else:
            model = replace(model, folder=stack.enter_context(snapshot(model.folder, model.description)))
        gate = Gate(records, model, data, engine or serving_engine(os.environ.get("RAY_ADDRESS")))
        # Translating takes too long to make others wait. If they move the alias meanwhile, their model is met next.
        while True:
            reigning, verdict = registry.champion_number(name), Verdict()
            if reigning and not force:
                say(f"Comparing with {name}/{reigning}...")
                verdict = gate.verdict(name, reigning)
            if verdict.refusal:
                return Promotion(name, delivery and registry.version_of(delivery, name), reigning, verdict)
            delivery = delivery or import_model(records, model.folder, model.description, model.pinned)
            give_dev_set(records, delivery, model.folder, gate.first_test_set)
            with suppress(ChampionChanged):
                version = registry.promote(delivery, name, reigning, model.description.weights_sha256)
                return Promotion(name, version, version, verdict)


def serving_engine(address: str | None) -> str:
    """The running endpoint's, or that of the one that will be restored, or else what `transduce serve` would take."""
    with suppress(BadInput, WorkFailed):
        if (cluster := cluster_at(address)) and (url := endpoint_url(cluster)):
            for model in served_models(url) or []:
                # One that could not take every engine may have PyTorch whatever was asked for.
                if task_of(model["target"]).engines == ENGINES and not model["notice"]:
                    return str(model["engine"])
    with suppress(BadInput):
        if not address and (served := remembered()):
            settings = served.settings
            return "pytorch" if settings.engine == "auto" and settings.gpus_per_replica else settings.engine
    return "auto"


def promote_delivered(records: Records, job_id: str, name: str) -> None:
    """At the end of a job or sweep. Its model gets a version in any case, and it succeeds whatever the gate says."""
    import torch

    torch.set_num_threads(min(MAX_THREADS, os.cpu_count() or 1))  # a Ray job starts with one
    records.update(job_id, RunState(phase=f"registering as {name}"))
    job, model = records.get(job_id), recorded_model(records, job_id)
    # A turn at the registry must not span an outage, so each try is made whole, on a client that does not wait.
    version = patiently(
        lambda: Registry(Records()).register(str(model.delivery), name, model.description.weights_sha256)
    )
    try:
        force, engine = job.state.force, serving_engine(address_of(job))
        done = patiently(lambda: promote(Records(), model, name, force, engine=engine))
    except Exception as error:
        cause = without_credentials(f"{type(error).__name__}: {error}")[:MAX_ERROR_CHARACTERS]
        done = Promotion(name, version, Registry(records).champion_number(name), Verdict(f"The gate failed: {cause}"))
    # What the user forced was this model, and not one that a resume delivers later.
    records.update(job_id, RunState(promotion=done.as_json(), force=False))
    for line in done.verdict.lines():
        records.add_notice(job_id, line)
    if refusal := done.verdict.refusal:
        remedy = f"To move it anyway: transduce promote {name}/{version} --name {name} --force"
        records.add_notice(job_id, f"Registered as {name}/{version}, but the champion stays. {refusal} {remedy}")
