"""Keeps secrets out of a Ray job's environment, which Ray shows in its job list and on its workers' command lines."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

CONSENT_VARIABLE = "TRANSDUCE_SEND_CREDENTIALS"
FILE_VARIABLE = "TRANSDUCE_CREDENTIALS_FILE"
BARE_URIS_VARIABLE = "TRANSDUCE_URIS_WITHOUT_CREDENTIALS"
# Plugins add variables of their own, so one counts as a secret unless it is known not to be.
GUARDED = re.compile(r"MLFLOW_|AWS_")
HARMLESS = re.compile(
    r"AWS_(REGION|DEFAULT_REGION|ENDPOINT_URL|ENDPOINT_URL_S3|EC2_METADATA_DISABLED)"
    r"|MLFLOW_(TRACKING_(URI|AUTH|AWS_SIGV4|INSECURE_TLS|SERVER_CERT_PATH|CLIENT_CERT_PATH)|REGISTRY_URI|WORKSPACE"
    r"|MODEL_CATALOG_URI|LOGGING_LEVEL|S3_(ENDPOINT_URL|IGNORE_TLS|EXPECTED_BUCKET_OWNER)"
    r"|(ENABLE|DISABLE|HTTP_REQUEST|HTTP_POOL|SQLALCHEMYSTORE)_\w+|\w+_(TIMEOUT|SIZE))"
)
# A database's password may hold a slash. Digits before one are a port.
USER_AND_PASSWORD = re.compile(r"//(?:[^/\s]*|[^/\s:\[]+:(?!\d+/)[^\s@]*)@")
SECRET_PARAMETER = re.compile(r"(?i)(passw(or)?d|pwd|secret|token|(api|access)[_-]?key|signature|odbc_connect)=")
ADVICE = (
    f"Your own credentials are not sent to a cluster. Give the nodes theirs, or set {CONSENT_VARIABLE}=1 to send "
    "yours, which the cluster's other users can then read."
)


def without_credentials(text: str) -> str:
    """Takes user names and passwords out of every URI in it."""

    def harmless_part(query: re.Match[str]) -> str:
        kept = [parameter for parameter in query[1].split("&") if not SECRET_PARAMETER.search(parameter)]
        return f"?{'&'.join(kept)}" if kept else ""

    return re.sub(r"\?(\S+)", harmless_part, USER_AND_PASSWORD.sub("//", text))


def runtime_env(variables: Mapping[str, str], private_folder: Path | None) -> dict[str, Any]:
    """What Ray is told, for a job to have `variables`. `private_folder` is one that this machine's Ray can read."""
    guarded = {name: value for name, value in variables.items() if GUARDED.match(name)}
    uris = {name: bare for name, value in guarded.items() if (bare := without_credentials(value)) != value}
    uris |= json.loads(os.environ.get(BARE_URIS_VARIABLE, "{}"))  # a sweep submits its endpoint in turn
    secrets = {name: value for name, value in guarded.items() if name in uris or not HARMLESS.fullmatch(name)}
    told = {name: value for name, value in variables.items() if name not in secrets}
    if secrets and private_folder:
        with tempfile.NamedTemporaryFile("w", prefix="credentials-", dir=private_folder, delete=False) as file:
            json.dump(secrets, file)
        told[FILE_VARIABLE] = file.name
    elif os.environ.get(CONSENT_VARIABLE) == "1":
        told |= secrets | {CONSENT_VARIABLE: "1"}
    elif bare_uris := {name: bare for name, bare in uris.items() if HARMLESS.fullmatch(name)}:
        told[BARE_URIS_VARIABLE] = json.dumps(bare_uris)
    # Ray runs the hook in workers only, so each entrypoint calls it too.
    hook = {"worker_process_setup_hook": f"{__name__}.{receive.__name__}"}
    return {"env_vars": told} | (hook if uris or FILE_VARIABLE in told else {})


def receive() -> None:
    """Runs first in each of a job's processes."""
    if file := os.environ.get(FILE_VARIABLE):
        os.environ.update(json.loads(Path(file).read_bytes()))
    for name, bare in json.loads(os.environ.get(BARE_URIS_VARIABLE, "{}")).items():
        if without_credentials(os.environ.get(name, "")) != bare:  # the node may have it with a password of its own
            os.environ[name] = bare
    # MLflow quotes its server's address in errors, and those end up in the job's log.
    server = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if server.scheme in ("http", "https") and server.username and server.password:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(server.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(server.password)
        os.environ["MLFLOW_TRACKING_URI"] = server._replace(netloc=server.netloc.rpartition("@")[2]).geturl()
