"""Two models: which is better, how their training differed, and their translations sentence by sentence."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.reports.contrast import Contrast, Sentence, contrast, marked_differences
from dashboards.reports.display import with_id
from dashboards.reports.headline_scores import task_of_run
from dashboards.reports.verdicts import of_two
from dashboards.web.pages.charts import Key, curve_chart, headline_keys
from dashboards.web.setting_rows import differing
from dashboards.web.visit import Visit, Visiting
from orchestrator.tracking.lineage import Delivered, champion_of, delivered, registered_names
from orchestrator.tracking.logged_models import dev_sentences
from orchestrator.tracking.recipes import Recipe, recipe_of
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_pages import WITH_MODELS, run_page
from workers.base.errors import BadInput
from workers.metrics.measures import described

Reference = Annotated[str, Query(max_length=200)]

PAGE_SIZE = 25
MAX_CHOICES = 30
SIDES = {"A": 1, "B": 0}  # and their colours
ORDERS: dict[str, Callable[[Sentence], float]] = {
    "gain": lambda sentence: -sentence.gain,
    "loss": lambda sentence: sentence.gain,
    "corpus": lambda sentence: sentence.number,
}

router = APIRouter()


@router.get("/compare")
def compare(
    visit: Visiting,
    a: Reference = "",
    b: Reference = "",
    order: Literal["gain", "loss", "corpus"] = "gain",
    page: Annotated[int, Query(ge=1)] = 1,
) -> HTMLResponse:
    shown: dict[str, Any] = {"a": a, "b": b, "order": order}
    if records := visit.sources.records():
        shown["choices"] = _choices(records)
        try:
            shown["models"] = models = {name: delivered(records, name) for name in (a, b) if name}
            if a and b:
                shown |= _training(records, [models[a], models[b]])
                if found := _contrast(visit, records, models[a], models[b]):
                    shown |= _findings(found, task_of_run(models[a].record).headline, order, page)
        except BadInput as error:
            shown["refusal"] = str(error)
    return visit.page("compare.html", **shown)


def _choices(records: Records) -> dict[str, dict[str, str]]:
    """Labels by MODEL argument, in groups."""
    champions = [(model.name, champion_of(model)) for model in registered_names(records)[:MAX_CHOICES]]
    runs = {}
    for record in run_page(records, WITH_MODELS, MAX_CHOICES).records:
        score = described(record.result, "dev_").partition(",")[0]
        runs[record.run_id] = " · ".join(filter(None, [record.name[:60], record.run_id[:8], score]))
    return {"Champions": {f"{name}/{n}": f"{name}/{n}" for name, n in champions if n}, "Recent runs": runs}


def _training(records: Records, models: list[Delivered]) -> dict[str, Any]:
    recipes = [recipe_of(records, model.record, model.artifact) for model in models]
    settings = [{key: v for key, v in recipe.config.items() if key != "name"} for recipe in recipes]
    facts = [
        {label: value for label, value in _facts(model, recipe).items() if value}
        for model, recipe in zip(models, recipes, strict=True)
    ]
    keys: list[Key] = ["loss", *headline_keys([model.record for model in models]), "dev_perplexity", "learning_rate"]
    return {
        "recipes": recipes,
        "settings": list(differing(settings[0], settings[1])),
        "facts": list(differing(facts[0], facts[1])),
        "curves": [chart for key in keys if (chart := _chart(key, models, recipes))["series"]],
    }


def _facts(model: Delivered, recipe: Recipe) -> dict[str, str | None]:
    """What can differ under equal settings."""
    return {
        "Steps trained": f"{recipe.steps:,}" if recipe.steps else None,
        "Data hash": model.record.state.data_hash[:8],
        "Code hash": recipe.code[:8],
    }


def _chart(key: Key, models: list[Delivered], recipes: list[Recipe]) -> dict[str, Any]:
    """Each curve ends where its model was delivered. The shorter is on top, as the two may be of one run."""
    sides = [side for side in zip(SIDES, models, recipes, strict=True) if key in side[1].record.metrics]
    sides.sort(key=lambda side: -(side[2].steps or 0))
    chart = curve_chart(key, [model.record for _, model, _ in sides], legend=True)
    for series, (letter, model, recipe) in zip(chart["series"], sides, strict=True):
        label = f"{letter}: {with_id(model.record)}"
        series |= {"name": label, "label": label, "group": letter, "rank": ord(letter)}
        series |= {"colour": SIDES[letter], "last_step": recipe.steps}
    return chart


def _contrast(visit: Visit, records: Records, first: Delivered, second: Delivered) -> Contrast | None:
    def compute() -> Contrast:
        sentences = [dev_sentences(records, model.record, model.artifact) for model in (first, second)]
        for model, own in zip((first, second), sentences, strict=True):
            if not own:
                raise BadInput(f"{model.label} came from a folder, and has no stored translations to compare.")
        return contrast(sentences[0], sentences[1], records.config(first.record.run_id)["data"]["target"])

    return visit.worked_out((first.record.run_id, first.artifact, second.record.run_id, second.artifact), compute)


def _findings(found: Contrast, metric: str, order: str, page: int) -> dict[str, Any]:
    unlike = sorted((each for each in found.sentences if each.outputs[0] != each.outputs[1]), key=ORDERS[order])
    pages = max(1, math.ceil(len(unlike) / PAGE_SIZE))
    page = min(page, pages)
    listed = unlike[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return {
        "contrast": found,
        "verdict": of_two(list(SIDES), metric, found.scores, found.interval),
        "better": sum(sentence.gain > 0 for sentence in unlike),
        "worse": sum(sentence.gain < 0 for sentence in unlike),
        "tied": sum(sentence.gain == 0 for sentence in unlike),
        "identical": len(found.sentences) - len(unlike),
        "sentences": [(sentence, marked_differences(*sentence.outputs)) for sentence in listed],
        "page": page,
        "pages": pages,
        "lengths": {
            "kind": "lengths",
            "id": "lengths",
            "title": f"{found.measure} by sentence length",
            "series": found.by_length,
            "measure": found.measure,
        },
    }
