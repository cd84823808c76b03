"""Builds a job from a file or preset, what it extends, and the command line's overrides."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs.files.yaml_files import MAX_BYTES, parse_yaml
from orchestrator.base.validation import flattened, overridden
from orchestrator.spec.job import Job, Preset, job_from
from orchestrator.spec.job_paths import absolute, with_absolute_paths
from workers.base.errors import BadInput

PRESETS = Path(__file__).parents[1] / "presets"
MAX_EXTENDS = 10
OVERLAP_KEY = "data.clean.drop_overlap"
SECTIONS = ("data", "data.clean", "model", "train", "decode", "budget")


@dataclass(frozen=True)
class Settings:
    """Unchecked keys, and where each was set."""

    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    def then(self, later: "Settings") -> "Settings":
        # YAML reads a section whose lines are all commented out as null, which must not wipe the one that it extends.
        values = {key: v for key, v in flattened(later.values).items() if not (v is None and key in SECTIONS)}
        earlier = self.values
        # A preset keeps overlap to reproduce published results, which is no reason to keep it in another corpus.
        if values.get("data.train") and isinstance(self.origins.get(OVERLAP_KEY), Preset):
            earlier = overridden(earlier, {OVERLAP_KEY: True})
        return Settings(overridden(earlier, values), self.origins | later.origins)


@dataclass(frozen=True)
class Document:
    path: Path
    content: dict[str, Any]
    origins: dict[str, str]


def preset_names(kind: str) -> list[str]:
    return sorted(path.stem for path in (PRESETS / f"{kind}s").glob("*.yaml"))


def load_job(reference: str, overrides: Sequence[str] = ()) -> Job:
    settings = job_settings(reference, Path()).then(parse_overrides(overrides))
    return job_from(settings.values, settings.origins)


def job_settings(reference: str, base: Path) -> Settings:
    settings = Settings()
    documents = read_chain(reference, base, "job")
    for document in documents:
        settings = settings.then(
            Settings(with_absolute_paths(document.content, document.path.parent), document.origins)
        )
    return settings.then(Settings({"name": documents[-1].content.get("name", documents[-1].path.stem)}))


def parse_overrides(overrides: Sequence[str]) -> Settings:
    settings = Settings()
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise BadInput(f"{override!r} is not an override. Write KEY=VALUE, such as train.steps=1000.")
        values = with_absolute_paths({key: parse_yaml(text, f"the value of {key}")[0]}, Path.cwd())
        settings = settings.then(Settings(values, dict.fromkeys(flattened(values), "command line")))
    return settings


def read_chain(reference: str, base: Path, kind: str) -> list[Document]:
    """A job or sweep file after all that it extends."""
    chain: list[Document] = []
    while True:
        document = _read(_find(reference, base, kind, chain), kind)
        if len(chain) == MAX_EXTENDS or any(document.path == later.path for later in chain):
            raise BadInput(f"{chain[0].origins['extends']}: extends goes in a circle, or over {MAX_EXTENDS} files.")
        chain.insert(0, document)
        if "extends" not in document.content:
            return chain
        reference, base = document.content.pop("extends"), document.path.parent
        if not isinstance(reference, str):
            raise BadInput(f"{document.origins['extends']}: extends should be a preset's name or a path.")


def _find(reference: str, base: Path, kind: str, chain: list[Document]) -> Path:
    names = preset_names(kind)
    if reference in names:
        return PRESETS / f"{kind}s" / f"{reference}.yaml"
    path = Path(absolute(reference, base))
    if path.exists() and not path.is_dir():
        return path
    where = f"{chain[0].origins['extends']}: " if chain else ""
    near = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(reference, names, 1))
    raise BadInput(f"{where}{path} is neither a {kind} file nor a preset ({', '.join(names)}).{near}")


def _read(path: Path, kind: str) -> Document:
    try:
        with path.open("rb") as file:
            content, lines = parse_yaml(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    if not isinstance(content, dict):
        raise BadInput(f"{path} is not a {kind} file: it should hold keys, one `key: value` to a line.")
    is_preset = path.is_relative_to(PRESETS)
    origins = {
        key: Preset(f"preset {path.stem}") if is_preset else f"{path}, line {line}" for key, line in lines.items()
    }
    return Document(path.resolve(), content, origins)
