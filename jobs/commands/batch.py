"""`transduce batch`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from jobs.commands.shared.model_argument import locate_ensemble, search_for
from jobs.commands.shared.options import (
    GLOSSARY_HELP,
    MEMORY_HELP,
    Address,
    Alignments,
    Alpha,
    BatchSize,
    Beam,
    Detach,
    Encoding,
    Engine,
    Ensemble,
    InputFormat,
    NBest,
    Prefix,
    Seed,
    Source,
    SplitSentences,
    Target,
    Temperature,
)
from jobs.terminal.console import JsonOption
from workers.engines.length_batches import BATCH_SIZE


def batch(
    model: Ensemble,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Text or documents, on a disk or in S3.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write. Each output has its input's name.")
    ],
    source: Source = None,
    target: Target = None,
    engine: Engine = "auto",
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        typer.Option(help="Where the engines run. auto is GPUs, if the cluster has any."),
    ] = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most engines to run. Default: one for each GPU, or for each core.")
    ] = None,
    beam: Beam = None,
    alpha: Alpha = None,
    temperature: Temperature = None,
    seed: Seed = None,
    batch_size: BatchSize = BATCH_SIZE,
    n_best: NBest = None,
    format: InputFormat = None,
    glossary: Annotated[str | None, typer.Option(metavar="FILE", help=GLOSSARY_HELP)] = None,
    memory: Annotated[str | None, typer.Option(metavar="FILE", help=MEMORY_HELP)] = None,
    prefix: Prefix = "",
    alignments: Alignments = False,
    split_sentences: SplitSentences = True,
    encoding: Encoding = None,
    storage: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="For the shards: a folder or S3, for all nodes. Default: TRANSDUCE_HOME."),
    ] = None,
    detach: Detach = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Translate files as a job on the cluster, and follow it."""
    from jobs.commands.shared.connection import connect
    from jobs.terminal.job_progress import see_through
    from orchestrator.client.submission import submit
    from orchestrator.kinds.batch.batch_kind import batch_request
    from orchestrator.spec.batch import Batch
    from workers.tasks import TRANSLATION

    located = locate_ensemble(model)
    located.members[0].task.require(TRANSLATION, model)
    files = list(map(_absolute, files))
    others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
    job = Batch(
        name=f"{Path(files[0]).name[:150]}{others}",
        model="+".join(member.pinned for member in located.members),
        files=tuple(files),
        output=_absolute(output),
        storage=storage and _absolute(storage),
        workers=workers,
        device=device,
        direction=located.directions.pick(source, target, located.name),
        languages=located.direction(source, target),
        search=search_for(located.members[0].description.decode, beam, alpha, n_best, temperature, seed),
        engine=engine,
        n_best=n_best,
        format=format,
        glossary=glossary and _absolute(glossary),
        memory=memory and _absolute(memory),
        prefix=prefix,
        alignments=alignments,
        split_sentences=split_sentences,
        encoding=encoding,
        batch_size=batch_size,
    )
    see_through(submit(batch_request(job), address, connect), detach, as_json)


def _absolute(path: str) -> str:
    from orchestrator.spec.job_paths import absolute
    from workers.base.locations import is_uri

    return path if is_uri(path) else absolute(path, Path.cwd())
