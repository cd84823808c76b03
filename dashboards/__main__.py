"""Usage: python -m dashboards --port PORT [--host HOST] [--allow-unauthenticated] [--address RAY_URL]"""

import argparse
import os
from contextlib import suppress

import uvicorn

from dashboards.web.app import create_app
from dashboards.web.sources import Away
from orchestrator.base.access import OPT_OUT_FLAG, check_exposure, users_key_digest
from orchestrator.base.accounts import OwnerOnly
from orchestrator.base.processes import LOOPBACK
from workers.base.errors import BadInput

# A page would rather say that MLflow is away, and ask again, than wait out its client's retries.
IMPATIENT_MLFLOW = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


def main() -> None:
    os.environ.update(IMPATIENT_MLFLOW)
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--host", default=LOOPBACK)
    parser.add_argument(OPT_OUT_FLAG, action="store_true")
    parser.add_argument("--address")
    arguments = parser.parse_args()
    try:
        check_exposure(arguments.host, users_key_digest(), arguments.allow_unauthenticated)
    except BadInput as error:
        parser.error(str(error))
    if arguments.address:  # which makes it a cluster that may be asked about its jobs
        os.environ["RAY_ADDRESS"] = arguments.address
    app = create_app(arguments.address, arguments.host)
    # Opening a store takes MLflow a second the first time, which no page should pay.
    with suppress(Away):
        app.state.sources.records()
    # Its pages show corpus text, so without a key they are for this account alone.
    is_shared = users_key_digest() or arguments.allow_unauthenticated
    uvicorn.run(
        app,
        host=arguments.host,
        port=arguments.port,
        http="auto" if is_shared else OwnerOnly,
        log_level="warning",
        timeout_graceful_shutdown=2,
    )


if __name__ == "__main__":
    main()
