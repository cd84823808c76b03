"""Opens a model for a command, and tells the user what is not as they asked."""

from pathlib import Path
from typing import TYPE_CHECKING

from jobs.terminal.console import say
from model.config import SearchConfig
from workers.base.directions import UNSTATED
from workers.base.errors import BadInput

if TYPE_CHECKING:
    from orchestrator.tracking.ensembles import LocatedEnsemble
    from orchestrator.tracking.model_folders import LocatedModel
    from workers.engines.predictor import Predictor
    from workers.translation.translator import Translator


def locate(reference: str) -> "LocatedModel":
    from orchestrator.tracking.model_folders import locate_model

    return _noted(locate_model(reference))


def locate_ensemble(reference: str) -> "LocatedEnsemble":
    from orchestrator.tracking import ensembles

    located = ensembles.locate_ensemble(reference)
    for member in located.members:
        _noted(member)
    return located


def _noted(located: "LocatedModel") -> "LocatedModel":
    about = located.description
    if about.ancestor and about.ancestor.licence_notice:
        say(about.ancestor.licence_notice)
    if about.ancestor and about.directions.targets == [UNSTATED]:
        say(f"{located.name} does not say what it translates. If it was not trained to, fine-tune it first.")
    return located


def open_model(folder: Path | list[Path], device: str, engine: str) -> "Predictor":
    from workers.tasks import stored_models

    model = stored_models.open_model(folder, device, engine)
    if model.notice:
        say(model.notice)
    return model


def open_translator(folder: Path | list[Path], device: str, engine: str = "pytorch") -> "Translator":
    from workers.tasks import stored_models

    translator = stored_models.open_translator(folder, device, engine)
    if translator.notice:
        say(translator.notice)
    return translator


def search_for(
    own: SearchConfig,
    beam: int | None,
    alpha: float | None,
    n_best: int | None,
    temperature: float | None = None,
    seed: int | None = None,
) -> SearchConfig:
    from workers.engines.predictor import changed_search

    search = changed_search(own, beam, alpha, temperature, seed)
    if seed is not None and not search.temperature:
        raise BadInput("--seed is for sampling, and a search draws nothing. Add --temperature 1, or drop it.")
    if beam is None and n_best and n_best > search.beam and not search.temperature:
        say(f"The beam is widened from {search.beam} to {n_best}, which may change the best result.")
        return changed_search(own, n_best, alpha, temperature, seed)
    return search
