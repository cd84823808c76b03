"""How the endpoint is run."""

import os
import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from model.config import BadKey
from orchestrator.base.access import KeyDigest
from workers.base.section import Section
from workers.engines import EngineName

APPLICATION = "transduce"
DEPLOY_SECONDS = 600
MAX_DEFAULT_THREADS = 4
DEFAULT_MAX_REPLICAS = 2
BOARD_ADDRESS = {"name": "board-3", "namespace": APPLICATION}
ANY_ORIGIN = "*"
ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")

# Between `transduce serve` and the Ray job that it starts.
SERVED_SET_VARIABLE = "TRANSDUCE_SERVED_SET"
SETTINGS_KEY = "TRANSDUCE_ENDPOINT_SETTINGS"
READY_LINE = "The endpoint is ready."
FAILURE_MARK = "transduce-failure: "  # starts the line of its log that holds a `StartFailure`


class StartFailure(Section):
    is_bad_input: bool
    reason: str


class Member(Section):
    """One of the served set."""

    reference: str = Field(min_length=1)
    pinned: str | None = None  # what it meant when it was last served
    problem: str | None = None  # why it is not being served
    is_optional: bool = Field(False, exclude_if=lambda value: not value)  # the others may start without it


class ReplicaSettings(Section):
    engine: EngineName = "auto"
    """What runs the search. `/models` names the one that `auto` chose."""
    min_replicas: int = Field(1, ge=1)
    """The number of replicas that always run."""
    max_replicas: int | None = Field(None, ge=1)
    """The most replicas under load. By default, 2 or `min_replicas` if that is more."""
    cpus_per_replica: int | None = Field(None, ge=1)
    """A replica's threads. By default, half the cores and at most 4."""
    gpus_per_replica: float = Field(0, ge=0, le=1)
    """One GPU, or a share of one."""
    allow_origins: tuple[str, ...] = ()
    """The sites whose pages may call the endpoint."""

    @field_validator("allow_origins")
    @classmethod
    def _as_browsers_write_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        written = [DEFAULT_PORT.sub(r"\1\2", origin.lower().rstrip("/")) for origin in origins]
        for origin in written:
            if origin != ANY_ORIGIN and not ORIGIN.fullmatch(origin):
                raise ValueError(
                    f"{origin!r} is not an origin, such as https://app.example.org or http://localhost:3000"
                )
        return tuple(written)

    @model_validator(mode="after")
    def _has_room_to_scale(self) -> Self:
        if self.replica_limit < self.min_replicas:
            raise BadKey("max_replicas", f"is {self.max_replicas}, below min_replicas, {self.min_replicas}")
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
    is_port_movable: bool = False  # nobody asked for this one
    key: KeyDigest | None = None
    added_keys: tuple[KeyDigest, ...] = ()  # of those who have added a model since
    allow_unauthenticated: bool = False
    # Never on the embedded stack, so that serving keeps no training job waiting.
    reserve_cpus: bool = True
    is_remembered: bool = False  # only on the embedded stack

    @property
    def keys(self) -> tuple[KeyDigest, ...]:
        return (self.key, *self.added_keys) if self.key else ()

    def with_key(self, key: KeyDigest | None) -> Self:
        """Whoever has one of the present keys keeps their access."""
        if key is None or key in self.keys:
            return self
        return self.model_copy(update={"added_keys": (*self.added_keys, key)} if self.key else {"key": key})


class ConfigArguments(ReplicaSettings):
    """The `args` of the application in a Serve config file."""

    models: list[str] = Field(min_length=1)
    """The folders, run ids or registered names to serve. Required."""
    allow_unauthenticated: bool = False
    """Runs without a key. Otherwise the nodes must have `TRANSDUCE_API_KEY`."""
