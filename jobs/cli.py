"""The `transduce` command."""

import sys

import typer

from jobs.commands import (
    attention,
    batch,
    clean,
    compare,
    data,
    doctor,
    evaluate,
    export,
    jobs,
    parse,
    promote,
    quickstart,
    serve,
    stack,
    sweep,
    train,
    translate,
)
from jobs.terminal.console import say
from orchestrator.base.credentials import without_credentials
from orchestrator.tracking import is_mlflow_error
from workers.base.errors import BadInput, WorkFailed

app = typer.Typer(
    help="From parallel text to a served translation model. Start with `transduce quickstart`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    quickstart.quickstart,
    stack.up,
    stack.status,
    stack.down,
    doctor.doctor,
    train.train,
    sweep.sweep,
    sweep.report,
    compare.compare,
    promote.promote,
    promote.rollback,
    serve.serve,
    translate.translate,
    batch.batch,
    parse.parse,
    attention.attention,
    evaluate.evaluate,
    evaluate.score,
    export.export,
    clean.clean,
):
    app.command()(command)
app.add_typer(jobs.app, name="jobs")
app.add_typer(data.app, name="data")


def main() -> None:
    # Corpora and translations are UTF-8 whatever the locale says.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app()
    except (BadInput, WorkFailed) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
    except Exception as error:
        if not (isinstance(error, OSError) or is_mlflow_error(error)):
            raise
        say(f"Error: {error}" if isinstance(error, OSError) else without_credentials(f"Error from MLflow: {error}"))
        sys.exit(1)
