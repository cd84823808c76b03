"""What can be checked of the image and the manifests with no Docker engine and no Kubernetes."""

import json
import shlex
import tomllib
from importlib.metadata import version

import kubernetes_validate
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from jobs.cli import app
from orchestrator.base.code_archive import CODE_ROOT

CLUSTER_KEY = {"ray-cluster": None, "ray-job": "rayClusterSpec", "ray-service": "rayClusterConfig"}
PROJECT = tomllib.loads((CODE_ROOT / "pyproject.toml").read_text())


def spec_of(name):
    return YAML(typ="safe").load(CODE_ROOT / "jobs" / "manifests" / f"{name}.yaml")["spec"]


@pytest.mark.parametrize("name", CLUSTER_KEY)
def test_pods_fit_kubernetes_schema_and_name_our_versions(name):
    cluster = spec_of(name)[CLUSTER_KEY[name]] if CLUSTER_KEY[name] else spec_of(name)
    assert (cluster["rayVersion"], cluster["authOptions"]) == (version("ray"), {"mode": "token"})
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
        assert pod["spec"]["containers"][0]["image"] == f"transduce:{PROJECT['project']['version']}"


def test_the_jobs_command_passes_a_dry_run_and_fits_its_cluster():
    spec = spec_of("ray-job")
    result = CliRunner().invoke(app, [*shlex.split(spec["entrypoint"])[1:], "--dry-run", "--json"])
    workers = json.loads(result.stdout)["config"]["train"]["workers"]
    assert workers == spec["rayClusterSpec"]["workerGroupSpecs"][0]["replicas"]


@pytest.mark.slow
def test_the_services_configuration_is_valid_for_ray_serve_and_for_our_builder():
    from ray._common.utils import import_attr
    from ray.serve.schema import ServeDeploySchema

    from orchestrator.serving.settings import ConfigArguments

    config = YAML(typ="safe").load(spec_of("ray-service")["serveConfigV2"])
    [application] = ServeDeploySchema.model_validate(config).applications
    assert callable(import_attr(application.import_path))
    assert list(ConfigArguments.model_validate(application.args).models) == ["en-de/1"]


def test_the_image_gets_every_file_that_the_wheel_is_built_from():
    sent = {line[1:] for line in (CODE_ROOT / ".dockerignore").read_text().split() if line.startswith("!")}
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert sent == {*packages, PROJECT["project"]["readme"], "pyproject.toml", "constraints.txt"}
