"""What coordinates processes. The public name is `submit`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.client.submission import Submitted

__all__ = ["submit"]


def submit(
    job: Mapping[str, Any], *, address: str | None = None, register: str | None = None, force: bool = False
) -> "Submitted":
    """Submits a training job, given as the keys of a job file. The result has `job_id`, `status()` and `wait()`."""
    # Imported late, so that reading a job file does not wait for MLflow.
    from pathlib import Path

    from orchestrator.client import submission
    from orchestrator.kinds.train.train_kind import train_request
    from orchestrator.spec.job import job_from
    from orchestrator.spec.job_paths import with_absolute_paths

    return submission.submit(train_request(job_from(with_absolute_paths(job, Path.cwd())), register, force), address)
