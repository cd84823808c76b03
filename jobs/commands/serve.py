"""`transduce serve`"""

from typing import Annotated
from urllib.parse import urlsplit

import typer

from jobs.commands.shared.options import Address, Engine
from jobs.commands.stack import status
from jobs.terminal.console import JsonOption, say
from workers.base.errors import BadInput


def serve(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help="Folders, run ids or registry names.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Take the endpoint down, and forget what it served.")] = False,
    engine: Engine = "auto",
    host: Annotated[str | None, typer.Option(help="Default: loopback. A wider one needs TRANSDUCE_API_KEY.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 5000, or a free one.")] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen beyond loopback without a key, or take the key off.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A site whose pages may call it. Repeat it for more.")
    ] = None,
    min_replicas: Annotated[int | None, typer.Option(min=1, help="Replicas that always run. Default: 1.")] = None,
    max_replicas: Annotated[int | None, typer.Option(min=1, help="The most replicas under load. Default: 2.")] = None,
    cpus_per_replica: Annotated[
        int | None, typer.Option(min=1, help="Threads. Default: half the cores, up to 4.")
    ] = None,
    gpus_per_replica: Annotated[float | None, typer.Option(min=0, max=1, help="One GPU, or a share of one.")] = None,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Make these the served models, and return once they answer."""
    if bool(models) == stop:
        raise BadInput("Name the models to serve, or give --stop alone.")
    from jobs.commands.shared.connection import connect
    from orchestrator.base.access import check_exposure, is_loopback, users_key_digest
    from orchestrator.base.validation import validated
    from orchestrator.cluster.ray_api import running_cluster
    from orchestrator.serving.deploy.control import servable, serve_models, stop_serving
    from orchestrator.serving.settings import EndpointSettings

    running = running_cluster(address)
    if not models:
        say("The endpoint is down." if stop_serving(running) else "Nothing was being served.")
        status(address, as_json)
        return
    given = {
        "engine": engine,
        "host": host,
        "port": port,
        "allow_unauthenticated": allow_unauthenticated,
        "allow_origins": allow_origin,
        "min_replicas": min_replicas,
        "max_replicas": max_replicas,
        "cpus_per_replica": cpus_per_replica,
        "gpus_per_replica": gpus_per_replica,
    }
    settings = validated(EndpointSettings, {name: value for name, value in given.items() if value is not None})
    settings = settings.model_copy(update={"key": users_key_digest()})
    if host:  # before anything is started
        check_exposure(host, settings.key, allow_unauthenticated)
    outside = running is not None and not running.embedded
    references = servable(models, outside, say)
    cluster = connect(address, restore=False)
    say("Deploying...")
    url = urlsplit(serve_models(cluster, references, settings))
    if outside and is_loopback(url.hostname or ""):
        say(f"The endpoint is on the cluster's own loopback. Forward port {url.port}, or serve with --host 0.0.0.0.")
    status(address, as_json)
