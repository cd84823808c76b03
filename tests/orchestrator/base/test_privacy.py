"""What keeps other accounts, and other users of a cluster, from what is ours. tests/clusters has the whole stack."""

import json
import os
import pkgutil
import socket
import stat
import sys

import pytest
from starlette.responses import PlainTextResponse

from orchestrator import entrypoints
from orchestrator.base import credentials
from orchestrator.base.accounts import OwnerOnly, account_of
from orchestrator.base.credentials import without_credentials
from orchestrator.cluster import crashes
from orchestrator.cluster.ray_api import is_users_cluster, remember_cluster, running_cluster
from orchestrator.cluster.services import dashboard_service
from tests.forks import run_python
from tests.orchestrator.outsider import NOBODY, needs_root, outsiders_socket, status_for_outsider
from tests.orchestrator.serving.local import serving
from workers.base.home import transduce_home

SECRET = "s3cr3t"
HARMLESS = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "5", "AWS_REGION": "eu-west-1", "PYTHONUNBUFFERED": "1"}
SECRETS = dict.fromkeys(
    ["MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "MLFLOW_A_PLUGINS_PW", "AWS_SECRET_ACCESS_KEY"], SECRET
)
URIS = {
    "MLFLOW_TRACKING_URI": f"postgresql://me:{SECRET}@db.example/runs",
    "AWS_ENDPOINT_URL": f"https://me:{SECRET}@s3.example",
}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_or_existing_home_is_closed_and_a_folder_for_everyone_stays_open(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(home := tmp_path / "parent/home"))
    assert not transduce_home(create=False).exists()
    assert mode(transduce_home()) == 0o700
    home.chmod(0o755)
    assert mode(transduce_home(create=False)) == 0o700
    home.chmod(0o1777)
    (home / "mlflow").mkdir(0o755)
    assert (mode(transduce_home()), mode(home / "mlflow"), mode(home / "runs")) == (0o1777, 0o700, 0o700)


@needs_root
def test_a_server_answers_its_owner_and_no_other_account_whatever_it_claims():
    with serving(PlainTextResponse("private"), http=OwnerOnly, lifespan="off") as client:
        assert client.get("/").text == "private"
        assert status_for_outsider(str(client.base_url)) == 403
        assert status_for_outsider(str(client.base_url), {"X-Forwarded-For": "127.0.0.1"}) == 403


@needs_root
@pytest.mark.parametrize(
    ("listening", "dialled"), [("127.0.0.1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1"), ("::1",) * 2]
)
def test_a_connections_account_is_known_until_it_is_closed_and_is_then_not_root(listening, dialled):
    families = [socket.AF_INET6 if ":" in host else socket.AF_INET for host in (listening, dialled)]
    try:
        listener, client = socket.create_server((listening, 0), family=families[0]), outsiders_socket(families[1])
    except OSError:
        pytest.skip("needs IPv6")
    with listener, client:
        client.connect((dialled, listener.getsockname()[1]))
        accepted, peer = listener.accept()
        with accepted:
            assert account_of(peer, accepted.getsockname()) == NOBODY
            client.close()
            assert account_of(peer, accepted.getsockname()) is None


def in_a_job(runtime_env, monkeypatch, **nodes_own):
    """The environment that a job's process ends up with."""
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", nodes_own | runtime_env["env_vars"])
        if hook := runtime_env.get("worker_process_setup_hook"):
            module, _, function = hook.rpartition(".")
            getattr(sys.modules[module], function)()
        return os.environ


def test_on_the_embedded_stack_secrets_reach_a_job_through_a_private_file(tmp_path, monkeypatch):
    assert credentials.runtime_env(HARMLESS, tmp_path) == {"env_vars": HARMLESS}
    told = credentials.runtime_env(HARMLESS | SECRETS | URIS, tmp_path)
    assert SECRET not in json.dumps(told)
    assert list(map(mode, tmp_path.iterdir())) == [0o600]
    assert (HARMLESS | SECRETS | URIS).items() <= in_a_job(told, monkeypatch).items()


@pytest.mark.slow
@pytest.mark.parametrize("program", [module.name for module in pkgutil.iter_modules(entrypoints.__path__)])
def test_a_jobs_driver_has_its_secrets_before_it_does_anything(program, tmp_path):
    """Ray runs no hook there. The program is stopped as it enters `main`."""
    spy = f"""
import os, runpy, sys
def at_main(frame, event, argument):
    if (frame.f_code.co_name, frame.f_globals.get("__name__")) == ("main", "__main__"):
        sys.exit(os.environ.get("MLFLOW_TRACKING_PASSWORD"))
sys.settrace(at_main)
runpy.run_module("orchestrator.entrypoints.{program}", run_name="__main__")
"""
    told = credentials.runtime_env(SECRETS, tmp_path)["env_vars"]
    assert run_python(spy, "a", "b", env=told).stderr.split()[-1:] == [SECRET]


def test_another_cluster_uses_its_own_secrets_unless_the_user_sends_theirs(monkeypatch):
    told = credentials.runtime_env(HARMLESS | SECRETS | URIS, None)
    assert SECRET not in json.dumps(told)
    own = {"MLFLOW_TRACKING_URI": "postgresql://node:its-own@db.example/runs", "AWS_SECRET_ACCESS_KEY": "its-own"}
    found = in_a_job(told, monkeypatch, **own, AWS_ENDPOINT_URL="https://another.example")
    assert (HARMLESS | own | {"AWS_ENDPOINT_URL": "https://s3.example"}).items() <= found.items()
    monkeypatch.setenv(credentials.CONSENT_VARIABLE, "1")
    assert (SECRETS | URIS).items() <= in_a_job(credentials.runtime_env(SECRETS | URIS, None), monkeypatch).items()


def test_a_job_keeps_its_password_out_of_the_address_that_errors_quote(tmp_path, monkeypatch):
    found = in_a_job(credentials.runtime_env({"MLFLOW_TRACKING_URI": "https://me:a%40b@host/x"}, tmp_path), monkeypatch)
    assert [found[f"MLFLOW_TRACKING_{name}"] for name in ("URI", "USERNAME", "PASSWORD")] == [
        "https://host/x",
        "me",
        "a@b",
    ]


@pytest.mark.parametrize(
    ("uri", "bare"),
    [
        ("https://me:p@ss@host:5000/x", "https://host:5000/x"),
        ("https://token@host", "https://host"),
        ("postgresql://me:a/b+c=@host/db", "postgresql://host/db"),
        ("postgresql://host/db?password=x&sslmode=require", "postgresql://host/db?sslmode=require"),
        ("mysql://host/db?user=me&passwd=x", "mysql://host/db?user=me"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dx", "mssql+pyodbc:///"),
        ("at http://host:5000/models/en-de@champion", None),
        ("sqlite:////home/me@work/mlflow.db?timeout=30", None),
    ],
)
def test_passwords_are_found_wherever_a_uri_can_hold_them(uri, bare):
    assert without_credentials(uri) == (bare or uri)


def test_the_password_in_a_clusters_address_is_used_but_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    cluster = running_cluster(address := f"http://me:{SECRET}@127.0.0.1:9")
    assert cluster.url == cluster.name == "http://127.0.0.1:9"
    remember_cluster(cluster.address)
    assert is_users_cluster(cluster.name) and running_cluster(cluster.name).address == address
    dashboard = dashboard_service(["dashboards", f"--address={address}"])
    assert (SECRET in " ".join(dashboard.command), dashboard.environment()["RAY_ADDRESS"]) == (False, address)


def test_the_logs_of_crashes_are_kept_within_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr(crashes, "MAX_FILE_BYTES", 4)
    monkeypatch.setattr(crashes, "MAX_CRASH_BYTES", 8)
    logs = [tmp_path / name for name in ("own", "early", "late")]
    for written, log in enumerate(logs):
        log.write_text(f"the end of {log.name}")
        os.utime(log, (written, written))
    kept = [crashes.keep_logs(tmp_path, logs[:1], logs[1:]) for _ in range(5)]
    assert sorted(tmp_path.glob("crash-*")) == kept[-crashes.KEPT_CRASHES :]
    assert {log.name: log.read_text() for log in kept[-1].iterdir()} == {"own": " own", "late": "late"}
