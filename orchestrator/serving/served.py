"""The models behind one endpoint, and which of them a request means."""

from collections.abc import Sequence
from dataclasses import dataclass

from workers.errors import BadInput


@dataclass(frozen=True)
class ServedModel:
    name: str
    version: str | None
    pinned: str
    source: str
    target: str
    weights_sha256: str


def choose(models: Sequence[ServedModel], source: str, target: str | None, name: str | None) -> ServedModel:
    matches = [
        model
        for model in models
        if source.lower() in ("auto", model.source.lower())
        and (target is None or target.lower() == model.target.lower())
        and name in (None, model.name, model.pinned)
    ]
    offer = ", ".join(f"{model.name} ({model.source} to {model.target})" for model in models)
    if not matches:
        raise BadInput(f"No served model fits this source, target and model. Served: {offer}.")
    if len({(model.source.lower(), model.target.lower()) for model in matches}) > 1:
        raise BadInput(f"More than one language pair fits, so give both source and target. Served: {offer}.")
    return matches[0]
