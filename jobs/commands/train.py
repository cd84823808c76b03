"""`transduce train`"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.commands.shared.options import Address, Detach, Overrides
from jobs.terminal.console import JsonOption, print_json, results

if TYPE_CHECKING:
    from model.config import TransformerConfig
    from orchestrator.spec.job import Job


def train(
    job: Annotated[str, typer.Argument(help="A YAML file, or a preset: base, big, small, cpu-quick, ...")],
    overrides: Overrides = None,
    detach: Detach = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the job, print it, and estimate memory and FLOPs; start nothing.")
    ] = False,
    register: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Make the model a version of NAME, and the champion if it is as good."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="With --register: make it the champion in any case.")] = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Submit a training job and follow it."""
    from jobs.files.job_files import load_job

    loaded = load_job(job, overrides or [])
    if dry_run:
        _print_dry_run(loaded, as_json)
        return
    from jobs.commands.shared.connection import connect
    from jobs.terminal.job_progress import see_through
    from orchestrator.client.submission import submit
    from orchestrator.kinds.train.train_kind import train_request

    see_through(submit(train_request(loaded, register, force), address, connect), detach, as_json)


def _print_dry_run(job: "Job", as_json: bool) -> None:
    import json

    from orchestrator.base.validation import flattened
    from orchestrator.kinds.inputs.pinned_models import locate_teachers
    from orchestrator.spec.preflight import check_inputs

    locate_teachers([job])
    network = job.network_config(check_inputs(job, download=False))
    estimates = _estimates(job, network)
    if as_json:
        print_json({"config": job.as_json(), "parameters": network.parameter_count} | estimates)
        return
    for key, value in flattened(job.as_json()).items():
        results.print(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    results.print(f"# {network.parameter_count:,} parameters")
    for line in _estimate_lines(job, estimates):
        results.print(f"# {line}")


def _estimates(job: "Job", network: "TransformerConfig") -> dict[str, Any]:
    from workers.training import estimate

    train, step_flops = job.train, estimate.step_flops(network, job.train)
    memories = {device: estimate.worker_memory(network, train, device) for device in estimate.possible_devices(train)}
    return {
        "memory_per_worker": {
            device: {"precision": estimate.precision_on(train, device), "bytes": memory.total, "parts": asdict(memory)}
            for device, memory in memories.items()
        },
        "checkpoint_bytes": estimate.checkpoint_bytes(network),
        "flops_per_step": step_flops,
        "training_flops": train.steps and train.steps * step_flops,
    }


def _estimate_lines(job: "Job", estimates: dict[str, Any]) -> Iterator[str]:
    train = job.train
    whole = f", {estimates['training_flops']:.2e} in {train.steps:,} steps" if train.steps else ""
    yield f"About {estimates['flops_per_step']:.2e} FLOPs a step{whole}"
    yield f"Estimated memory per worker, with {train.workers} worker(s) at ZeRO stage {train.zero_stage}:"
    for device, memory in estimates["memory_per_worker"].items():
        parts = ", ".join(f"{name} {size / 1e9:.2f}" for name, size in memory["parts"].items())
        unchecked = "; not yet checked on a GPU" if device == "gpu" else ""
        yield f"  {device.upper()}, {memory['precision']}: {memory['bytes'] / 1e9:.1f} GB ({parts}){unchecked}"
    yield f"A checkpoint is {estimates['checkpoint_bytes'] / 1e9:.2f} GB, on disk and in the first worker's host memory"
