"""Two models' translations of the dev set, sentence by sentence."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from dashboards.contrast import Contrast, Sentence, contrast, marked_differences
from dashboards.visit import Visit, Visiting
from orchestrator.tracking.browsing import WITH_MODELS, run_page
from orchestrator.tracking.lineage import Delivered, champion_of, delivered, registered_names
from orchestrator.tracking.packaging import dev_sentences
from orchestrator.tracking.records import Records
from workers.errors import BadInput
from workers.tasks import described

Reference = Annotated[str, Query(max_length=200)]

PAGE_SIZE = 25
MAX_CHOICES = 30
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
            if a and b and (found := _contrast(visit, records, models[a], models[b])):
                shown |= _findings(found, order, page)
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


def _contrast(visit: Visit, records: Records, first: Delivered, second: Delivered) -> Contrast | None:
    def compute() -> Contrast:
        sentences = [dev_sentences(records, model.record, model.artifact) for model in (first, second)]
        return contrast(sentences[0], sentences[1], records.config(first.record.run_id)["data"]["target"])

    return visit.worked_out((first.record.run_id, first.artifact, second.record.run_id, second.artifact), compute)


def _findings(found: Contrast, order: str, page: int) -> dict[str, Any]:
    differing = sorted((each for each in found.sentences if each.outputs[0] != each.outputs[1]), key=ORDERS[order])
    pages = max(1, math.ceil(len(differing) / PAGE_SIZE))
    page = min(page, pages)
    listed = differing[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return {
        "contrast": found,
        "better": sum(sentence.gain > 0 for sentence in differing),
        "worse": sum(sentence.gain < 0 for sentence in differing),
        "identical": len(found.sentences) - len(differing),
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
