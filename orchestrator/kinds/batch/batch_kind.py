"""A batch job: how one is asked for, run, resumed and explained."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any, cast

from orchestrator.base.validation import Origins, flattened, overridden, validated
from orchestrator.cluster import Questions
from orchestrator.cluster.checks import problems
from orchestrator.cluster.node_probes import probe_with_storage
from orchestrator.cluster.placement import Placement, place_engines
from orchestrator.cluster.ray_api import Cluster
from orchestrator.kinds.diagnosis import Diagnosis, Remains, diagnosed
from orchestrator.kinds.engine_pool import EnginePool
from orchestrator.kinds.kind import Continuation, JobKind, Needs, Request
from orchestrator.spec.batch import Batch, check_batch
from orchestrator.tracking.ensembles import locate_ensemble
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.key_rules import Rule, keys_with
from workers.base.locations import Location

RESUMING = "Resuming translates only the shards that are unfinished."


def batch_request(batch: Batch) -> Request:
    check_batch(batch)
    state = RunState(output=batch.output, languages=" to ".join(batch.languages).lower())
    return Request("batch", batch, [], state, champion_of=None)


class BatchKind(JobKind):
    def run(self, records: Records, run_id: str) -> None:
        from orchestrator.kinds.batch.batch_driver import run_batch

        run_batch(records, run_id)

    def needs(self, plan: Request | Continuation, pinned: Container[str] = ()) -> Needs:
        batch = cast(Batch, plan.config)
        models = {} if batch.model in pinned else {batch.model: locate_ensemble(batch.model)}
        return Needs(batch.storage, batch.paths, models, Location(batch.output))

    def placement(self, plan: Request | Continuation, cluster: Cluster) -> Placement:
        batch = cast(Batch, plan.config)
        if not cluster.embedded and (output := Location(batch.output)).is_local:
            _check_shared(output, cluster)
        placement = place_engines(cluster, batch.device, batch.workers)
        EnginePool.on(placement.nodes, batch.device)
        return placement

    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> Continuation:
        if record.status == "succeeded":
            raise BadInput(f"Job {record.run_id} has finished. Its files are in {record.state.output}.")
        free = keys_with(Batch, Rule.LAYOUT)
        for key in flattened(overrides).keys() - set(free):
            raise BadInput(f"{key} cannot change in a batch job. These can: {', '.join(free)}.")
        batch = validated(Batch, overridden(records.config(record.run_id), overrides), origins)
        check_batch(batch, record.state.uploaded)
        # A shard is known by its text, so a file may be mended before a resume.
        return Continuation(batch, [], [], has_begun=False)

    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        diagnosis = diagnosed(record, RESUMING, (record.run_id,))
        if record.state.cause in ("memory", "worker"):
            advice = f"If memory ran out, resume it with fewer workers or a smaller batch_size. {RESUMING}"
            return replace(diagnosis, advice=advice)
        return diagnosis


def _check_shared(output: Location, cluster: Cluster) -> None:
    """Or the files would land on a node's own disk."""
    findings = probe_with_storage(cluster, output, Questions()).values()
    if any(each.subject == "storage" for found in findings for each in problems(found)):
        raise BadInput(
            f"The nodes at {cluster.url} cannot write to --output {output}. "
            "Give a folder that they share with you, or s3://bucket/path."
        )
