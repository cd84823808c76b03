"""Writes the manual's generated pages from the commands and the keys: `make reference`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from jobs.cli import app
from orchestrator.serving.settings import ConfigArguments
from orchestrator.spec.job import Job
from orchestrator.spec.sweep_spec import Sweep
from scripts.key_tables import Key, key_table, keys_of, rule_table, shown, table
from workers.corpora.corpus_config import ReadOptions
from workers.dataset.data_config import Corpus

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by `make reference`. Edit the source, not this page. -->"
READING_PANEL = "Reading"

COMMANDS = """# Commands

These are all the commands of `transduce`. `transduce COMMAND --help` prints the same in a terminal.
[Scripts, JSON and Python](scripting.md) describes their output and exit status."""
ARGUMENTS = """## Arguments that many commands take

| Argument | Is |
|---|---|
| JOB, SWEEP | A YAML file, or the name of a preset |
| ID | The id of a job's or a sweep's run in MLflow, or its first six or more characters |
| MODEL | A folder, an ID, or [a registered name](../registry.md) such as `en-de`, `en-de@champion` or `en-de/3` |
| DATA | [A corpus](../corpora.md#what-you-can-give-it): one file, two aligned files, or a name like `multi30k:test` |

A MODEL is first tried as a folder, which may be on a disk or in S3. A sweep's ID means its winner."""
READING = """## Options for reading data

These settle what [a corpus](../corpora.md) leaves open. Each is also [a job key](job-keys.md#data) under `data`."""
JOB = """# Job keys

These are all the keys of [a training job](../jobs.md). A file may also have `extends`, which names a preset or another
file to start from. The defaults are those of a job that extends nothing. A key with no default is unset, or `null`.

Some keys have [rules](#rules), which say when they may change."""
MIX = """### An entry of a mix

`data.train` may be [a list of corpora](../data.md#several-corpora). Each has these keys, and may have its own reading
options, from `format` to `reference`."""
RULES = """## Rules

A resume may change any key that is not fixed."""
SWEEP = """# Sweep keys

These are all the keys of [a sweep](../sweeps.md). A file needs `job`, and either `variants` or `search`. It may also
have `extends`, which names another sweep to start from. Variants of the same name are then merged.

A `*` stands for a name of your choice. A resume may change only the keys marked "length", and the job keys marked
["layout"](job-keys.md#rules)."""
ENDPOINT = """# Endpoint settings

These are the `args` of the endpoint in [a Serve config file](../serving.md#on-your-own-cluster).
[`transduce serve`](commands.md#transduce-serve) takes the same settings as options."""


def commands(group: Any, name: str = "transduce") -> Iterator[tuple[str, Any]]:
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _spelling(parameter: Any) -> str:
    if _is_argument(parameter):
        name = parameter.metavar or parameter.name.upper()
        return name if parameter.required or name.startswith("[") else f"[{name}]"
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    value = "N" if parameter.min is not None else parameter.opts[0].rpartition("-")[2].upper()
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or value}"


def _parameter_table(command: Any, parameters: list[Any]) -> str:
    def row(parameter: Any) -> list[str]:
        label, _ = parameter.get_help_record(command.context_class(command))
        choices = re.search(r"<(.+\|.+)>", label)
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices[1].split('|'))}." if choices else ""
        default = "" if parameter.default is False or parameter.required else parameter.default
        default = str(default) if isinstance(default, Path) else default
        return [f"`{_spelling(parameter)}`", shown(default), f"{parameter.help}{listed}"]

    return table(["Argument or option", "Default", "Meaning"], map(row, parameters))


def _commands_page() -> Iterator[str]:
    every = dict(commands(get_command(app)))
    yield COMMANDS
    links = {name: f"[`{name.removeprefix('transduce ')}`](#{name.replace(' ', '-')})" for name in every}
    yield table(
        ["Command", "Does"], ([links[name], each.help.split(". ")[0].rstrip(".")] for name, each in every.items())
    )
    yield ARGUMENTS
    for name, command in every.items():
        own = [each for each in command.params if each.rich_help_panel != READING_PANEL]
        needed = [_spelling(each) for each in own if each.required or _is_argument(each)]
        yield from (f"## {name}", command.help, f"```text\n{' '.join([name, *needed])}\n```")
        if own:
            yield _parameter_table(command, own)
        if own != command.params:
            yield "It also takes the [options for reading data](#options-for-reading-data)."
    reader = every["transduce data export"]
    yield READING
    yield _parameter_table(reader, [each for each in reader.params if each.rich_help_panel == READING_PANEL])


def documented_keys() -> dict[str, list[Key]]:
    return {
        "job": keys_of(Job),
        "mix": [key for key in keys_of(Corpus) if key.name not in ReadOptions.model_fields],
        # A file gives a variant's changes directly.
        "sweep": [key for key in keys_of(Sweep) if key.name != "variants.*.changes"],
        "endpoint": keys_of(ConfigArguments),
    }


def _job_page(keys: list[Key], mix: list[Key]) -> Iterator[str]:
    outermost = [key for key in keys if "." not in key.name]
    yield from (JOB, key_table([key for key in outermost if key.values]))
    for section in (key for key in outermost if not key.values):
        own = [key for key in keys if key.name.startswith(f"{section.name}.")]
        # Reading options are inherited, and so come first, but matter least.
        own.sort(key=lambda key: key.name.removeprefix("data.") in ReadOptions.model_fields)
        yield from (f"## {section.name}", section.meaning, key_table(own))
        if section.name == "data":
            yield from (MIX, key_table(mix))
    yield from (RULES, rule_table())


def pages() -> dict[Path, str]:
    keys = documented_keys()
    parts = {
        "commands.md": _commands_page(),
        "job-keys.md": _job_page(keys["job"], keys["mix"]),
        "sweep-keys.md": (SWEEP, key_table(keys["sweep"])),
        "endpoint-settings.md": (ENDPOINT, key_table(keys["endpoint"])),
    }
    return {FOLDER / name: "\n\n".join([*each, NOTICE]) + "\n" for name, each in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
