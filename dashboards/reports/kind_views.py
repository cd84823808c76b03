"""How pages show each kind of job."""

from dataclasses import dataclass

from orchestrator.tracking.run_state import KindName


@dataclass(frozen=True)
class View:
    title: str
    path: str  # of its first page, without the id
    first_tab: str
    tabs: tuple[str, ...]  # the others, each a page under /runs/ID
    unit: str = "steps"  # what its progress is counted in
    began: str = "started"
    template: str | None = None  # of a first page that has no curves
    has_model: bool = True


VIEWS: dict[KindName, View] = {
    "train": View("Run", "/runs", "Training", ("corpus", "configuration", "log")),
    "trial": View("Trial", "/runs", "Training", ("corpus", "configuration", "log")),
    "sweep": View("Sweep", "/sweeps", "Results", ("configuration", "log"), unit="trials"),
    "import": View("Imported model", "/runs", "Model", ("configuration",), began="imported", template="import.html"),
    "batch": View("Batch", "/runs", "Files", ("configuration", "log"), "lines", template="batch.html", has_model=False),
}
