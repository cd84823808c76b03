"""What the embedded stack serves, on disk, so that it outlasts Ray."""

from pathlib import Path

from pydantic import ValidationError

from orchestrator.base.credentials import without_credentials
from orchestrator.serving.settings import EndpointSettings, Member
from orchestrator.tracking.store import SQLITE, users_tracking_uri
from workers.base.errors import BadInput
from workers.base.files import read_versioned_json, write_json
from workers.base.home import transduce_home
from workers.base.locations import is_uri
from workers.base.section import Section

FORMAT_VERSION = 1
# Starts a folder that lies in the home, and so moves with it.
IN_HOME = "$TRANSDUCE_HOME/"


class ServedSet(Section):
    members: tuple[Member, ...]
    settings: EndpointSettings
    mlflow: str | None = None  # the user's own, in which the names and run ids were looked up

    def check_registry(self) -> None:
        """In another MLflow, the same name is another model."""
        names = [each.reference for each in self.members if not (each.reference[0] == "/" or is_uri(each.reference))]
        if names and self.mlflow != registry_in_use():
            remedy = f"Set MLFLOW_TRACKING_URI to {self.mlflow}" if self.mlflow else "Unset MLFLOW_TRACKING_URI"
            raise BadInput(f"{', '.join(names)} came from another MLflow than the one now in use. {remedy}.")


def registry_in_use() -> str | None:
    """None for the embedded one, which a job is given by its path."""
    uri = users_tracking_uri()
    return without_credentials(uri) if uri and not uri.startswith(SQLITE + _home()) else None


def remember(served: ServedSet) -> None:
    content = _with_prefix(served, _home(), IN_HOME).model_dump(mode="json")
    write_json(_file(), {"format_version": FORMAT_VERSION} | content)


def remembered() -> ServedSet | None:
    if not _file().exists():
        return None
    try:
        content = read_versioned_json(_file(), FORMAT_VERSION)
        del content["format_version"]
        return _with_prefix(ServedSet.model_validate(content), IN_HOME, _home())
    except (BadInput, ValidationError) as error:
        problem = error if isinstance(error, BadInput) else f"{_file()} is damaged."
        raise BadInput(f"{problem} To forget what was served, run: transduce serve --stop") from error


def forget() -> bool:
    """Returns whether there was anything to forget."""
    existed = _file().exists()
    _file().unlink(missing_ok=True)
    return existed


def served_references() -> list[str]:
    """Every MODEL that is being served, or will be once the stack is up."""
    members = served.members if (served := remembered()) else ()
    return list(dict.fromkeys(name for each in members for name in (each.reference, each.pinned) if name))


def _home() -> str:
    return f"{transduce_home(create=False)}/"


def _file() -> Path:
    return Path(_home()) / "stack" / "endpoint.json"


def _with_prefix(served: ServedSet, old: str, new: str) -> ServedSet:
    def moved(name: str | None) -> str | None:
        return new + name.removeprefix(old) if name and name.startswith(old) else name

    members = [
        each.model_copy(update={"reference": moved(each.reference), "pinned": moved(each.pinned)})
        for each in served.members
    ]
    return served.model_copy(update={"members": tuple(members)})
