"""What every kind of job supplies. The client, the entry point and the dashboard know no more of a job than this."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.base.validation import Origins
from orchestrator.cluster.placement import Placement, place
from orchestrator.cluster.ray_api import Cluster
from orchestrator.kinds.diagnosis import Diagnosis, Remains
from orchestrator.kinds.failures import cause_for, reason_for
from orchestrator.kinds.inputs.input_files import input_paths
from orchestrator.kinds.inputs.pinned_models import Located, locate_teachers
from orchestrator.kinds.inputs.run_data import Binding
from orchestrator.spec.batch import Batch
from orchestrator.spec.job import Job
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.tracking.clock import heartbeat
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import KindName, RunState
from workers.base.errors import Halted, Superseded
from workers.base.home import transduce_home
from workers.base.locations import Location

Config = Job | Sweep | Batch


@dataclass(frozen=True)
class Request:
    """A new job."""

    kind: KindName
    config: Config
    jobs: Sequence[Job]  # all that it trains
    state: RunState  # what its run starts with
    champion_of: str | None  # a name whose languages its model must have


@dataclass(frozen=True)
class Continuation:
    """The next attempt at a job that has ended."""

    config: Config
    jobs: Sequence[Job]
    bindings: Sequence[Binding]  # to the data that it has had
    has_begun: bool  # so that it can take no other
    has_new_recipe: bool = False


@dataclass(frozen=True)
class Needs:
    """What an attempt reads and writes, and so what its cluster must be given."""

    own_storage: str | None
    paths: Sequence[str]
    models: Located  # those that are yet to be pinned
    output: Location | None = None

    @property
    def storage(self) -> Location:
        return Location(self.own_storage or str(transduce_home(create=False)))


class Kind(ABC):
    @abstractmethod
    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> Continuation:
        """Raises BadInput if a resume with these overrides is not possible, or would do nothing."""

    @abstractmethod
    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        """For a job that has failed, was stopped or is interrupted."""

    def remains(self, records: Records, record: Record) -> Remains:
        return Remains()

    def spare_checkpoints(self, records: Records, record: Record, folder: Path) -> tuple[list[Path], str]:
        """Those in its folder that no resume needs, and why."""
        return [], ""


class JobKind(Kind):
    """One that people submit, and Ray runs as a job."""

    @abstractmethod
    def run(self, records: Records, run_id: str) -> None:
        """Inside the Ray job."""

    def needs(self, plan: Request | Continuation, pinned: Container[str] = ()) -> Needs:
        """Raises BadInput for a model that will not do. Those in `pinned` are settled."""
        return Needs(plan.jobs[0].storage, list(input_paths(plan.jobs)), locate_teachers(plan.jobs, pinned))

    def placement(self, plan: Request | Continuation, cluster: Cluster) -> Placement:
        """Raises BadInput if it could never start there."""
        return place(cluster, [job.train for job in plan.jobs])

    def environment(self, config: Mapping[str, Any], cluster: Cluster) -> dict[str, str]:
        """What that job needs besides its storage and MLflow."""
        return {}


@contextmanager
def closing_run(records: Records, run_id: str) -> Iterator[None]:
    """However the block ends, the run says so, unless it is now another attempt's."""
    try:
        with heartbeat(partial(records.update, run_id)):
            yield
    except Superseded:
        raise
    except Halted:
        state = records.state(run_id)
        records.close(run_id, "stopped", state.halt, state.halt_cause)
        raise
    except Exception as error:
        records.close(run_id, "failed", reason_for(error), cause_for(error))
        raise
    records.close(run_id, "succeeded")
