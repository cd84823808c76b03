"""From a request to the plans that are queued, and from their results to the reply."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from orchestrator.serving.replica.messages import MAX_FILE_WARNINGS, ModelRequest, ParseRequest, TranslateRequest
from orchestrator.serving.replica.served_models import ServedModel
from workers.parsing import parses
from workers.text.detection import Guess
from workers.translation.requests import TextRequest
from workers.translation.results import Translation
from workers.translation.source.planner import Plan
from workers.translation.target.assembly import assemble

if TYPE_CHECKING:
    from workers.translation.translator import Translator


def translation_plans(asked: TranslateRequest, translator: "Translator") -> list[Plan]:
    shared = TextRequest("", asked.format, asked.prefix, asked.glossary, asked.alignments, asked.split_sentences)
    return [translator.plan(replace(shared, text=text)) for text in asked.texts]


def assembled(plans: list[Plan], translations: list[Translation]) -> list[Translation]:
    remaining = iter(translations)
    return [assemble(plan, [next(remaining) for _ in plan.segments]) for plan in plans]


def translation_reply(
    asked: TranslateRequest, model: ServedModel, detected: Guess | None, plans: list[Plan], parts: list[Translation]
) -> dict[str, Any]:
    return _by_field(asked, model, [_item(asked, detected, result) for result in assembled(plans, parts)])


def file_reply(model: ServedModel, detected: Guess | None, warnings: list[str]) -> dict[str, Any]:
    more = len(warnings) - MAX_FILE_WARNINGS
    shown = warnings[:MAX_FILE_WARNINGS] + ([f"there are {more:,} more warnings"] if more > 0 else [])
    return {"warnings": shown, "model": model.pinned} | ({"detectedLanguage": detected._asdict()} if detected else {})


def _item(asked: TranslateRequest, detected: Guess | None, result: Translation) -> dict[str, Any]:
    best, *others = result.candidates
    distinct = {best.text: best}
    for candidate in others:
        if candidate.text:
            distinct.setdefault(candidate.text, candidate)
    reply: dict[str, Any] = {"translatedText": best.text, "warnings": result.warnings}
    if detected:
        reply["detectedLanguage"] = detected._asdict()
    if asked.alternatives:
        reply["alternatives"] = list(distinct)[1:]
    if asked.scores:
        reply["scores"] = [{"score": each.score, "log_probability": each.log_probability} for each in distinct.values()]
    if asked.alignments:
        reply["alignments"] = list(map(asdict, result.alignments or []))
    return reply


def parse_reply(
    asked: ParseRequest, model: ServedModel, plans: list[parses.ParsePlan], parts: list[parses.Parse]
) -> dict[str, Any]:
    remaining, items = iter(parts), []
    for plan in plans:
        result = parses.assemble(plan, [next(remaining) for _ in plan.parts])
        best, *others = (each.as_json() if asked.format == "json" else str(each.tree) for each in result.candidates)
        items.append(
            {"tree": best, "warnings": result.warnings} | ({"alternatives": others} if asked.alternatives else {})
        )
    return _by_field(asked, model, items)


def _by_field(asked: ModelRequest, model: ServedModel, items: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: asked.shaped([item[name] for item in items]) for name in items[0]} | {"model": model.pinned}
