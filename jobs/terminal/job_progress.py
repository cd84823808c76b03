"""Shows a job's progress until it ends, and then its result."""

import time
from typing import Any

import typer
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn
from rich.table import Column

from jobs.terminal.console import messages, print_json, results, say
from orchestrator.client.submission import POLL_SECONDS, Submitted
from orchestrator.cluster.job_status import describe
from orchestrator.kinds.job_kinds import KINDS, remains_of
from orchestrator.tracking.clock import duration
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.retries import patiently
from workers.base.errors import BadInput, WorkFailed
from workers.metrics.measures import SCORED_SPLITS, by_direction, described

# Between progress lines, where standard error is a file and cannot show a bar.
PLAIN_SECONDS = 20


def follow(job: Submitted) -> Record:
    columns = (
        SpinnerColumn(),
        BarColumn(bar_width=14),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
    )
    shown: set[str] = set()
    last_phase, last_printed = None, 0.0
    try:
        with Progress(
            *columns, console=messages, transient=True, disable=not messages.is_terminal, refresh_per_second=4
        ) as bar:
            task = bar.add_task("queued", total=1.0)
            while True:
                record = patiently(job.record, say)
                status = describe(record)
                for line in [*status["notices"], *_validation_line(status)]:
                    if line not in shown:
                        shown.add(line)
                        say(line)
                if record.status != "running":
                    return record
                bar.update(task, completed=status["progress"], description=progress_line(status))
                phase = (status["phase"] or "").partition(",")[0]
                if bar.disable and (phase != last_phase or time.monotonic() - last_printed > PLAIN_SECONDS):
                    say(f"{status['progress']:4.0%} {progress_line(status)}")
                    last_phase, last_printed = phase, time.monotonic()
                time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        say("\nThe job goes on without you.")
        say_how_to_manage(job.job_id)
        raise typer.Exit(130) from None


def say_how_to_manage(job_id: str) -> None:
    say(f"  Follow it: transduce jobs status {job_id} --follow\n  Stop it:   transduce jobs stop {job_id}")


def progress_line(status: dict[str, Any]) -> str:
    metrics = status["metrics"]
    if status["kind"] in ("sweep", "batch") and status["seconds_left"] and status["progress"] < 1:
        return f"about {duration(status['seconds_left'])} left, {status['phase']}"
    if status["phase"] != "training" or metrics["loss"] is None:
        return str(status["phase"] or status["status"])
    speed = f"{metrics['tokens_per_second']:,.0f} tokens/s"
    return f"step {status['step']}  loss {metrics['loss']:.3f}  {speed}  {duration(status['seconds_left'])} left"


def _validation_line(status: dict[str, Any]) -> list[str]:
    scores = described(status["metrics"], "dev_")
    return [f"dev {scores}"] if scores and status["status"] == "running" and status["kind"] != "sweep" else []


def print_status(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    metrics = status["metrics"]
    rows = {"job": f"{status['job_id']} ({status['name']})", "status": status["status"]}
    if status["status"] == "running":
        rows["progress"] = f"{status['progress']:.0%}, {progress_line(status)}"
    elif "training_seconds" in metrics:
        speed = f"{metrics['tokens_per_second']:,.0f} tokens/s"
        rows["trained"] = f"{status['step']} steps in {duration(metrics['training_seconds'])}, {speed}"
    elif "files" in metrics:
        rows["translated"] = f"{metrics['lines']:,} lines in {metrics['files']:,} file(s)"
    elif status["step"]:
        rows[{"sweep": "trials", "batch": "lines"}.get(status["kind"], "step")] = str(status["step"])
    if "training_seconds" in metrics and status["stopped_early"]:
        rows["trained"] += ", stopped early"
    for split, label in SCORED_SPLITS.items():
        if lines := [f"{which}: {scores}" if which else scores for which, scores in by_direction(metrics, f"{split}_")]:
            rows[label] = "\n".join(lines)
    if status["winner"]:
        seeds = status["winner_seeds"]
        rows["dev"] += f" ({status['winner']}{f', mean of {seeds} seeds' if seeds > 1 else ''})"
        if "test" in rows and seeds > 1:
            rows["test"] += " (its best seed, which is the model)"
    rows |= {key: status[key] for key in ("signature", "model", "output", "registered", "error") if status[key]}
    if (promotion := status["promotion"]) and status["registered"] and not promotion["promoted"]:
        rows["registered"] += f" (the gate kept {promotion['name']}/{promotion['champion']} as the champion)"
    width = max(10, *map(len, rows))
    for label, value in rows.items():
        results.print(f"{label:<{width}} {value}".replace("\n", f"\n{'':<{width + 1}}"))


def print_record(record: Record, as_json: bool) -> None:
    print_status(describe(record), as_json)
    if not as_json and record.status not in ("running", "succeeded"):
        results.print(f"\n{_advice(record)}")


def _advice(record: Record) -> str:
    cause = KINDS[record.kind].diagnosis(record, remains_of(Records(), record))
    lines = [cause.advice, f"  Its log:     transduce jobs logs {record.run_id}"]
    if cause.resume:
        lines.append(f"  Continue it: transduce jobs resume {' '.join(cause.resume)}")
    return "\n".join(lines)


def raise_unless_succeeded(record: Record) -> None:
    if record.state.cause == "bad_input":
        raise BadInput(record.state.error)
    if record.status != "succeeded":
        raise WorkFailed(f"{record.state.error}\nThe job's status is {record.status}. {_advice(record)}".lstrip())


def see_through(job: Submitted, detach: bool, as_json: bool) -> None:
    """What a command does with a job that it has just submitted."""
    say(f"Submitted job {job.job_id}.")
    if detach:
        say_how_to_manage(job.job_id)
        _print_result(job.record(), as_json, ended=False)
    else:
        follow_to_result(job, as_json)


def follow_to_result(job: Submitted, as_json: bool) -> None:
    record = follow(job)
    _print_result(record, as_json, ended=True)
    raise_unless_succeeded(record)


def _print_result(record: Record, as_json: bool, ended: bool) -> None:
    if record.kind == "sweep" and (as_json or ended):
        from jobs.terminal.comparison_output import print_sweep

        print_sweep(record.run_id, "json" if as_json else "terminal", describe(record))
    elif as_json or not ended or record.status == "succeeded":
        print_status(describe(record), as_json)
