"""Usage: python -m dashboards --port PORT [--address RAY_URL]"""

import argparse

import uvicorn

from dashboards.app import create_app
from orchestrator.stack.processes import LOOPBACK


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--address")
    arguments = parser.parse_args()
    uvicorn.run(create_app(arguments.address), host=LOOPBACK, port=arguments.port, log_level="warning")


if __name__ == "__main__":
    main()
