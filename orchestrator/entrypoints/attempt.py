"""Usage: attempt RUN_ID

One attempt at a job of any kind.
"""

import sys

import ray

from orchestrator.base import credentials
from orchestrator.kinds.job_kinds import JOB_KINDS
from orchestrator.kinds.kind import closing_run
from orchestrator.tracking.records import Records


def main(run_id: str) -> None:
    records = Records(patient=True)
    with closing_run(records, run_id):
        ray.init()
        JOB_KINDS[records.get(run_id).kind].run(records, run_id)


if __name__ == "__main__":
    credentials.receive()
    main(sys.argv[1])
