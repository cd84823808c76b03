"""How the endpoint is run."""

import os
from typing import Self

from pydantic import Field, model_validator

from orchestrator.serving.access import KeyDigest
from workers.section import Section
from workers.translation.engines import EngineName

APPLICATION = "transduce"
DEPLOY_SECONDS = 600
MAX_DEFAULT_THREADS = 4
DEFAULT_MAX_REPLICAS = 2

# Between `transduce serve` and the Ray job that it starts.
SETTINGS_VARIABLE = "TRANSDUCE_ENDPOINT_SETTINGS"
READY_LINE = "The endpoint is ready."
REFUSAL_PREFIX = "A model cannot be read: "
FAILURE_PREFIX = "The new replicas did not start: "
# Between a replica that cannot start and the watcher, to which Ray passes only a message.
FAILED_PROOF = "failed on a sample sentence"


class ReplicaSettings(Section):
    engine: EngineName = "auto"
    min_replicas: int = Field(1, ge=1)
    max_replicas: int | None = Field(None, ge=1)
    cpus_per_replica: int | None = Field(None, ge=1)
    gpus_per_replica: float = Field(0, ge=0, le=1)

    @model_validator(mode="after")
    def _has_room_to_scale(self) -> Self:
        if self.replica_limit < self.min_replicas:
            raise ValueError(f"max_replicas is {self.max_replicas}, below min_replicas, {self.min_replicas}")
        return self

    @property
    def replica_limit(self) -> int:
        return self.max_replicas or max(self.min_replicas, DEFAULT_MAX_REPLICAS)

    @property
    def threads(self) -> int:
        """By default half of the machine that asks, which leaves the rest to training."""
        return self.cpus_per_replica or max(1, min(MAX_DEFAULT_THREADS, (os.cpu_count() or 1) // 2))


class EndpointSettings(ReplicaSettings):
    # None means wherever Ray Serve listens already, and otherwise loopback and a free port.
    host: str | None = Field(None, min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    key: KeyDigest | None = None
    allow_unauthenticated: bool = False
    # Never on the embedded stack, so that serving keeps no training job waiting.
    reserve_cpus: bool = True


class ConfigArguments(ReplicaSettings):
    """The `args` of the application in a Serve config file."""

    models: list[str] = Field(min_length=1)
    allow_unauthenticated: bool = False
