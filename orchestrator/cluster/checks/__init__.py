"""What a machine can run. `doctor` shows all of it, and a submission or a worker is stopped by the same checks.

Nothing here imports a library before it is used, so that a node can say which ones it lacks.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Subject = Literal[
    "libraries", "driver", "gpus", "nccl", "cublas", "compiler", "disk", "ports", "storage", "mlflow", "ray"
]


class Finding(NamedTuple):
    subject: Subject
    level: Literal["ok", "warning", "problem"]  # a problem stops jobs. A warning costs speed or a feature
    detail: str
    remedy: str = ""


def problems(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "problem"]
