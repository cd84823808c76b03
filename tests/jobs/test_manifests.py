"""What can be checked of the image and the manifests with no Docker engine and no Kubernetes."""

import json
import re
import shlex
import tomllib
from importlib.metadata import version

import jsonschema
import kubernetes_validate
import pytest
import yaml
from ruamel.yaml import YAML
from typer.testing import CliRunner

from jobs.cli import app
from orchestrator.base.code_archive import CODE_ROOT

CLUSTER_KEY = {"ray-cluster": None, "ray-job": "rayClusterSpec", "ray-service": "rayClusterConfig"}
PROJECT = tomllib.loads((CODE_ROOT / "pyproject.toml").read_text())


def manifest(name):
    return YAML(typ="safe").load(CODE_ROOT / "jobs" / "manifests" / f"{name}.yaml")


def spec_of(name):
    return manifest(name)["spec"]


def closed(schema):
    """Kubernetes refuses or drops a field that a definition does not list."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    if "properties" in schema:
        inner |= {"properties": {k: closed(v) for k, v in schema["properties"].items()}, "additionalProperties": False}
    return schema | inner


@pytest.mark.parametrize("name", CLUSTER_KEY)
def test_a_manifest_fits_kuberays_definition(name, shared_data):
    ours = manifest(name)
    path = shared_data / "kuberay" / f"ray.io_{ours['kind'].lower()}s.yaml"
    if not path.exists():
        pytest.skip("needs KubeRay's ray-operator/config/crd/bases in ../shared/data/kuberay")
    definition = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]
    [schema] = (
        v["schema"] for v in definition["versions"] if f"{definition['group']}/{v['name']}" == ours["apiVersion"]
    )
    validator = jsonschema.Draft4Validator(closed(schema["openAPIV3Schema"]))
    validator.validate(ours)
    assert not validator.is_valid(ours | {"spec": ours["spec"] | {"misspelt": 1}})


def test_the_manifests_can_be_applied_together():
    """KubeRay names each one's head service NAME-head-svc, whatever its kind."""
    assert len({manifest(name)["metadata"]["name"] for name in CLUSTER_KEY}) == len(CLUSTER_KEY)


def test_the_image_finds_gkes_driver_and_the_cublas_that_it_installs():
    dockerfile = (CODE_ROOT / "Dockerfile").read_text()
    python = re.search(r"FROM python:(\d+\.\d+)", dockerfile)[1]
    folders = re.search(r"LD_LIBRARY_PATH=(\S+)", dockerfile)[1].split(":")
    assert folders == ["/usr/local/nvidia/lib64", f"/usr/local/lib/python{python}/site-packages/nvidia/cublas/lib"]


@pytest.mark.parametrize("name", CLUSTER_KEY)
def test_pods_fit_kubernetes_schema_and_name_our_versions(name):
    cluster = spec_of(name)[CLUSTER_KEY[name]] if CLUSTER_KEY[name] else spec_of(name)
    assert (cluster["rayVersion"], cluster["authOptions"]) == (version("ray"), {"mode": "token"})
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
        assert pod["spec"]["containers"][0]["image"] == f"transduce:{PROJECT['project']['version']}"


def test_the_jobs_command_passes_a_dry_run_and_fits_in_one_pod():
    spec = spec_of("ray-job")
    result = CliRunner().invoke(app, [*shlex.split(spec["entrypoint"])[1:], "--dry-run", "--json"])
    workers = json.loads(result.stdout)["config"]["train"]["workers"]
    for cluster in (spec["rayClusterSpec"], spec_of("ray-cluster")):
        [group] = cluster["workerGroupSpecs"]
        assert workers == int(group["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])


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
