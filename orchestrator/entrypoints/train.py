"""Usage: train RUN_ID"""

import sys

import ray

from orchestrator.base import credentials
from orchestrator.base.validation import validated
from orchestrator.kinds.train.train_driver import closing_run, run_training
from orchestrator.promotion.champions import promote_delivered
from orchestrator.spec.job import Job
from orchestrator.tracking.records import Records


def main(run_id: str) -> None:
    records = Records(patient=True)
    with closing_run(records, run_id):
        job = validated(Job, records.config(run_id))
        ray.init()
        # The catalogue's test sets are left for `evaluate`, so that nobody tunes on them by accident.
        run_training(records, run_id, job, score_test=job.data.test is not None)
        if name := records.get(run_id).tags.get("register"):
            promote_delivered(records, run_id, name)


if __name__ == "__main__":
    credentials.receive()
    main(sys.argv[1])
