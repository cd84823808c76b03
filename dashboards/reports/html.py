"""The templates. Everything that goes into one is escaped."""

import base64
import hashlib
import time
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from dashboards.reports import display
from dashboards.reports.headline_scores import task_of_run, tasks_of
from dashboards.reports.kind_views import VIEWS
from workers.metrics.measures import METRIC_NAMES

STATIC = Path(__file__).parents[1] / "static"

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    form.__name__: form
    for form in (display.number, display.compact, display.duration, display.ago, display.iso, display.gibibytes)
}
templates.globals |= {"views": VIEWS, "command": display.command, "now": time.time}
templates.globals |= {"task_of": task_of_run, "tasks_of": tasks_of, "metric_names": METRIC_NAMES}


def hash_source(text: str) -> str:
    """How a content policy allows this one inline style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
