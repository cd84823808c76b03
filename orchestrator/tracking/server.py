"""Usage: server PORT DATABASE_URI ARTIFACTS_URI

MLflow's own application as the embedded server. It has no accounts, and whoever can write to it can move an alias. So
it answers only the account that started it, and no page but its own in that account's browser.
"""

import os
import sys
from dataclasses import dataclass

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from orchestrator.base.access import is_own_host, is_own_origin
from orchestrator.base.accounts import OwnerOnly
from orchestrator.base.processes import LOOPBACK


@dataclass(frozen=True)
class _OwnPagesOnly:
    """MLflow trusts every page on localhost, which any account can serve."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if not (is_own_host(headers.get("host", ""), LOOPBACK) and is_own_origin(headers)):
                app = PlainTextResponse("Another site's page may not use this MLflow.", 403)
        await app(scope, receive, send)


def main(port: str, database_uri: str, artifacts_uri: str) -> None:
    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = database_uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifacts_uri
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores(database_uri, database_uri, artifacts_uri)
    options = {"http": OwnerOnly, "ws": "none", "log_level": "warning", "timeout_graceful_shutdown": 2}
    uvicorn.run(_OwnPagesOnly(app), host=LOOPBACK, port=int(port), **options)  # type: ignore[arg-type]


if __name__ == "__main__":
    main(*sys.argv[1:])
