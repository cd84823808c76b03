"""The table of kinds. A new one gets a name in `KindName`, a line here, and a view in the dashboard."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from orchestrator.base.validation import Origins
from orchestrator.kinds.batch.batch_kind import BatchKind
from orchestrator.kinds.diagnosis import Diagnosis, Remains
from orchestrator.kinds.kind import JobKind, Kind
from orchestrator.kinds.sweep.sweep_kind import SweepKind, TrialKind
from orchestrator.kinds.train.train_kind import TrainKind
from orchestrator.tracking.records import Record, Records, TrackingError
from orchestrator.tracking.run_state import KindName
from workers.base.errors import BadInput


class ImportKind(Kind):
    """A model folder that was promoted."""

    def continuation(
        self, records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins
    ) -> NoReturn:
        raise BadInput(f"{record.run_id} is an imported model. To train on from it, give it as train.init_from.")

    def diagnosis(self, record: Record, remains: Remains) -> Diagnosis:
        return Diagnosis("The import did not finish", "Promote the folder again.")


JOB_KINDS: dict[KindName, JobKind] = {"train": TrainKind(), "sweep": SweepKind(), "batch": BatchKind()}
KINDS: dict[KindName, Kind] = {**JOB_KINDS, "trial": TrialKind(), "import": ImportKind()}


def remains_of(records: Records, record: Record) -> Remains:
    with suppress(BadInput, TrackingError, OSError):
        return KINDS[record.kind].remains(records, record)
    return Remains()
