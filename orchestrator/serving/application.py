"""The endpoint as a Ray Serve application."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from fastapi import FastAPI
from ray import serve

import workers
from orchestrator.base.access import check_exposure, users_key_digest
from orchestrator.base.processes import importing
from orchestrator.base.validation import validated
from orchestrator.serving.http.api import build_api
from orchestrator.serving.replica.batcher import MAX_WAITING_REQUESTS
from orchestrator.serving.replica.board import Board, UnusableModel
from orchestrator.serving.replica.responder import CPU_BATCH_COST, GPU_BATCH_COST, Replica
from orchestrator.serving.replica.served_models import ServedModel
from orchestrator.serving.settings import BOARD_ADDRESS, ConfigArguments, EndpointSettings
from orchestrator.tracking.model_folders import LocatedModel, locate_model
from workers.base.errors import BadInput, Diverged, WorkFailed
from workers.models.folder import read_description

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

# Well above a replica's own limit, so that it is the replica that refuses, and /health still gets through.
MAX_ONGOING_REQUESTS = 4 * MAX_WAITING_REQUESTS
AUTOSCALING = {"target_ongoing_requests": 16, "upscale_delay_s": 10, "downscale_delay_s": 300, "look_back_period_s": 15}


def board() -> Any:
    """It outlives replicas and versions, on the one node that is never scaled away."""
    placement = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
    options = {"get_if_exists": True, "lifetime": "detached", "max_restarts": -1, "enable_task_events": False}
    return ray.remote(Board).options(**BOARD_ADDRESS, **placement, **options).remote()


def remove_board() -> None:
    with suppress(ValueError):
        ray.kill(ray.get_actor(**BOARD_ADDRESS))


def _folder_here(model: ServedModel, folder: Path) -> Path:
    """On another node than the one that found the model, it has to be fetched again."""
    if not folder.is_dir():
        folder = locate_model(model.pinned).folder
    if read_description(folder).weights_sha256 != model.weights_sha256:
        raise BadInput(f"{folder} no longer holds the model that was deployed. Deploy it again.")
    return folder


def _load(model: ServedModel, folder: Path, device: str, settings: EndpointSettings) -> "Predictor":
    try:
        with importing():
            return workers.load(_folder_here(model, folder), device, settings.engine, threads=settings.threads)
    except Exception as error:
        raise UnusableModel(
            f"{model.pinned} cannot be loaded: {error}", model.pinned, isinstance(error, Diverged)
        ) from error


@serve.deployment(
    # A new version starts beside the old one, which serves until it is ready.
    max_surge_percent=100,
    max_constructor_retry_count=1,  # the watcher tries again, unless a model is at fault
    max_ongoing_requests=MAX_ONGOING_REQUESTS,
    # Requests wait in Ray's proxy while no replica is up, and for a moment in a burst.
    max_queued_requests=MAX_ONGOING_REQUESTS,
    backpressure_config={"retry_after_s": 5},
    health_check_period_s=2,
    graceful_shutdown_wait_loop_s=0.5,
    graceful_shutdown_timeout_s=600,
    logging_config={"enable_access_log": False},
)
@serve.ingress()
class Endpoint:
    def __init__(self, folders: dict[ServedModel, Path], settings: EndpointSettings) -> None:
        shared = board()
        device, batch_cost = ("cuda", GPU_BATCH_COST) if settings.gpus_per_replica else ("cpu", CPU_BATCH_COST)
        try:
            opened = {model: _load(model, folder, device, settings) for model, folder in folders.items()}
            self._replica = Replica(opened, lambda name, *given: getattr(shared, name).remote(*given), batch_cost)
        except UnusableModel as error:
            ray.get(shared.note_unusable.remote(error))
            raise
        self._settings = settings

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_api(self._replica, self._settings)

    async def check_health(self) -> None:
        """Ray Serve replaces a replica that raises here."""
        if problem := self._replica.problem:
            raise WorkFailed(problem)


def bind(models: Sequence[LocatedModel], settings: EndpointSettings) -> serve.Application:
    cpus = (settings.cpus_per_replica or 0) if settings.reserve_cpus else 0
    deployment = Endpoint.options(  # type: ignore[attr-defined]
        ray_actor_options={"num_cpus": cpus, "num_gpus": settings.gpus_per_replica},
        autoscaling_config={"min_replicas": settings.min_replicas, "max_replicas": settings.replica_limit}
        | AUTOSCALING,
    )
    return deployment.bind({ServedModel.of(model): model.folder for model in models}, settings)


def build(args: dict[str, Any]) -> serve.Application:
    """For a Serve config file's `import_path`. No watcher runs, so an alias means the version that it has now."""
    given = validated(ConfigArguments, args)
    key = users_key_digest()
    # The file's own `http_options` cannot be seen from here, and this is their default.
    check_exposure("0.0.0.0", key, given.allow_unauthenticated, "the argument allow_unauthenticated: true")
    settings = EndpointSettings(**given.model_dump(exclude={"models"}), key=key)
    return bind(list(map(locate_model, given.models)), settings)
