"""`transduce up`, `status` and `down`"""

from typing import Annotated

import typer

from jobs.commands.shared.options import Address
from jobs.terminal.console import JsonOption, print_json, results, say
from workers.base.errors import BadInput


def up(
    address: Address = None,
    host: Annotated[
        str, typer.Option(help="Where the dashboard listens. Beyond loopback it needs TRANSDUCE_API_KEY.")
    ] = "127.0.0.1",
    unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Let the dashboard listen on --host without a key.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Start the dashboard, and an embedded Ray and MLflow unless you bring your own."""
    from jobs.commands.shared.connection import bring_up

    bring_up(address, host.strip("[]") or "0.0.0.0", unauthenticated)
    status(address, as_json)


def status(address: Address = None, as_json: JsonOption = False) -> None:
    """Show what is running, and where."""
    from jobs.commands.shared.connection import print_urls, urls
    from orchestrator.cluster.ray_api import running_cluster
    from orchestrator.serving.deploy.control import served_models

    cluster = running_cluster(address)
    found = urls(cluster)
    models = (served_models(found["endpoint"]) if found["endpoint"] else None) or []
    if cluster is None or cluster.embedded:
        _say_what_is_missing(cluster is not None, bool(models))
    if as_json:
        print_json({"running": cluster is not None, "urls": found, "models": models})
        return
    print_urls(cluster)
    for model in models:
        results.print(f"{'serving':<10} {model['pinned']} ({model['languages']})")
        if failed := model.get("failed_swap"):
            results.print(f"{'':<10} It stays, as {failed['pinned']} could not be served: {failed['error']}")


def _say_what_is_missing(is_up: bool, is_answering: bool) -> None:
    from orchestrator.serving.deploy.served_record import remembered

    try:
        members = served.members if (served := remembered()) else ()
    except BadInput as error:
        say(str(error))
        return
    for member in members:
        if member.problem and is_up:
            say(f"{member.reference} is not being served: {member.problem}")
        elif not is_answering:
            say(f"{member.reference} is not being served now. `transduce up` restores it, and waits until it answers.")


def down(as_json: JsonOption = False) -> None:
    """Stop the embedded stack. Runs, checkpoints and models stay, and `up` serves again what was served."""
    from orchestrator.cluster.job_stops import stop_stack

    was_running, stopped = stop_stack()
    for job_id in stopped:
        say(f"Stopped a running job. Continue it: transduce jobs resume {job_id}")
    say("The stack is down." if was_running else "The stack was not running.")
    if as_json:
        print_json({"running": False, "stopped_jobs": stopped})
