"""The templates. Everything that goes into one is escaped."""

import time
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from dashboards import formats
from dashboards.scores import task_of_run, tasks_of
from workers.tasks import METRIC_NAMES

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
templates.filters |= {
    form.__name__: form
    for form in (formats.number, formats.compact, formats.duration, formats.ago, formats.iso, formats.gibibytes)
}
templates.globals |= {"command": formats.command, "now": time.time}
templates.globals |= {"task_of": task_of_run, "tasks_of": tasks_of, "metric_names": METRIC_NAMES}
