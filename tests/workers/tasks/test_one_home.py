import ast
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from workers.tasks import PARSING, TASKS, TRANSLATION, TaskName, task_measuring, task_named, task_of

ROOT = Path(__file__).parents[3]
PACKAGES = ("jobs", "dashboards", "orchestrator", "workers", "model")


def outside_the_home(suffix):
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob(f"*{suffix}")]
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths if path.parent != ROOT / "workers/tasks"}


def lines_that_ask(code):
    nodes = list(ast.walk(ast.parse(code)))
    # A reply has a field called tree.
    fields = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    for node in nodes:
        match node:
            case ast.Constant("tree" | "parsing") if node not in fields:
                yield node.lineno
            case ast.ImportFrom("workers.tasks.parsing_task" | "workers.tasks.translation_task"):
                yield node.lineno
            case ast.Compare() if re.search(r"\b(PARSING|TRANSLATION)\b", ast.unparse(node)):
                yield node.lineno


@pytest.mark.parametrize(
    "code",
    ['target == "tree"', "task is PARSING", "name != TRANSLATION.name", "from workers.tasks.parsing_task import TREE"],
)
def test_a_question_about_the_task_is_recognised(code):
    assert list(lines_that_ask(code)) == [1]


def test_no_other_code_asks_which_task_it_has():
    asking = [f"{name}:{line}" for name, code in outside_the_home(".py").items() for line in lines_that_ask(code)]
    in_a_template = re.compile(r"""\{[{%][^}]*["'](tree|parsing)["']""")
    assert asking + [name for name, text in outside_the_home(".html").items() if in_a_template.search(text)] == []


def test_a_task_is_found_by_its_target_its_name_and_its_measures():
    assert (task_of("tree"), task_named("parsing"), task_measuring("perplexity", "f1")) == (PARSING,) * 3
    assert (task_of("de"), task_named("translation"), task_measuring("chrf")) == (TRANSLATION,) * 3
    assert get_args(TaskName) == tuple(task.name for task in TASKS)


def test_a_job_of_either_task_is_checked_without_the_slow_libraries():
    code = """
import sys
from orchestrator.spec.job import job_from
job_from({"data": {"name": "multi30k", "source": "en", "target": "de"}})
job_from({"task": "parsing", "data": {"name": "wsj"}})
print(*sorted({"torch", "scipy", "sacrebleu"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == []
