import subprocess
import sys
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from orchestrator.tracking.logged_models import REQUIREMENTS
from tests.toy import untrained_model

# A module that is None in sys.modules cannot be imported.
PROGRAM = """
import sys
folder, *absent = sys.argv[1:]
sys.modules.update({name: None for name in absent if name not in sys.modules})
import workers
print(workers.load(folder).translate("One {a} two. <b>Six</b>.", format="html", glossary={"two": "Paar"}))
"""


def with_dependencies(names):
    found, pending = set(), list(names)
    while pending:
        if (name := canonicalize_name(pending.pop())) not in found:
            found.add(name)
            try:
                needs = list(map(Requirement, requires(name) or []))
            except PackageNotFoundError:
                continue
            pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


@pytest.mark.slow
def test_a_logged_model_translates_with_only_its_requirements_installed(tmp_path):
    installed = with_dependencies(REQUIREMENTS) | {"transduce"}
    owners = packages_distributions()
    absent = [module for module in owners if installed.isdisjoint(map(canonicalize_name, owners[module]))]
    assert "ray" in absent
    command = [sys.executable, "-c", PROGRAM, untrained_model(tmp_path / "model"), *absent]
    assert "Paar" in subprocess.check_output(command, text=True)
