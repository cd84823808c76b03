"""Waits for an MLflow server that is away."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from orchestrator.base.credentials import without_credentials
from orchestrator.tracking import is_mlflow_error
from orchestrator.tracking.store import users_tracking_uri

Result = TypeVar("Result")

PATIENCE_SECONDS = 3600
PAUSE_SECONDS = 2


def is_outage(error: BaseException | None) -> bool:
    """A database file that fails is on a full or broken disk, which waiting would not mend."""
    if not isinstance(error, Exception) or (users_tracking_uri() or "sqlite:").startswith("sqlite:"):
        return False
    if is_mlflow_error(error):
        return getattr(error, "error_code", "") in ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE")
    if type(error).__module__.startswith(("requests.", "urllib3.")):  # artifacts are sent without MLflow's wrapping
        return int(getattr(getattr(error, "response", None), "status_code", 500)) >= 500
    return is_outage(error.__cause__)


def patiently(call: Callable[[], Result], say: Callable[[str], None] = print) -> Result:
    deadline = None
    while True:
        try:
            return call()
        except Exception as error:
            if not is_outage(error) or (deadline and time.monotonic() > deadline):
                raise
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                cause = without_credentials(str(error))[:200]
                say(f"MLflow does not answer, and gets {PATIENCE_SECONDS // 60} minutes to come back. ({cause})")
        time.sleep(PAUSE_SECONDS)


class PatientClient:
    """An `MlflowClient` whose every call waits."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._client, name)
        return lambda *arguments, **options: patiently(partial(method, *arguments, **options))
