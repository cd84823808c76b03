"""`transduce serve`"""

from typing import Annotated

import typer

from jobs.commands.stack import status
from jobs.console import JsonOption, say
from jobs.options import Address
from workers.errors import BadInput


def serve(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help="Folders, run ids or registry names.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Take the endpoint down.")] = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Make these the served models, and return once they answer."""
    if bool(models) == stop:
        raise BadInput("Name the models to serve, or give --stop alone.")
    from jobs.connection import connect
    from orchestrator.cluster import running_cluster
    from orchestrator.serving.control import servable, serve_models, stop_serving

    if models:
        references = servable(models)
        cluster = connect(address)
        say("Deploying...")
        serve_models(cluster, references)
    else:
        running = running_cluster(address)
        say("The endpoint is down." if running and stop_serving(running) else "Nothing was being served.")
    status(address, as_json)
