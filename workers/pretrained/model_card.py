"""The README.md of an export: what the model is, where it came from, and how it scored."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath

from workers.base.directions import MAX_LISTED, UNSTATED
from workers.metrics.measures import score_lines
from workers.models.folder import ModelDescription
from workers.pretrained.cache import HUB_PREFIX
from workers.tokenizers.subwords import Tokenizer


def model_card(about: ModelDescription, tokenizer: Tokenizer, runtime: str) -> str:
    """It names files without their folders, since a card is made to be published."""
    directions, ancestor = about.directions, about.ancestor
    tags = [tag for tag in dict.fromkeys(directions.sources + directions.targets) if tag != UNSTATED]
    matter = {"language": tags, "pipeline_tag": "translation", "library_name": runtime}
    if ancestor and ancestor.licence:
        matter["license"] = ancestor.licence
    if ancestor and ancestor.name.startswith(HUB_PREFIX):
        matter["base_model"] = ancestor.name.removeprefix(HUB_PREFIX).partition("@")[0]
    lines = ["---", *(f"{key}: {json.dumps(value)}" for key, value in matter.items()), "---", ""]
    lines += [
        f"# Translation from {directions}",
        "",
        f"A Transformer of {about.model.parameter_count:,} parameters, exported by Transduce.",
    ]
    sections = {
        "Origin": _origin(about),
        "Use": _use(about, tokenizer),
        "Scores": _scores(about),
        "Licence": _licence(about),
    }
    for title, content in sections.items():
        lines += ["", f"## {title}", "", *content]
    return "\n".join(lines) + "\n"


def _origin(about: ModelDescription) -> Iterator[str]:
    parent = about.origin.get("parent")
    if parent:
        yield f"- Fine-tuned from {_named(parent)}."
    if about.ancestor and about.ancestor.name != parent:
        yield f"- {'It began as' if parent else 'Converted from'} {_named(about.ancestor.name)}."
    if not (parent or about.ancestor):
        yield "- Trained from scratch."
    for corpus in about.origin.get("corpora", []):
        names = " and ".join(map(_named, corpus["files"]))
        line = f"- Trained on {names}: {corpus['pairs']:,} pairs, {corpus['source']} to {corpus['target']}."
        if synthetic := corpus.get("synthetic"):
            line += f" Their {synthetic['side']}s were written by {' + '.join(map(_named, synthetic['models']))}."
        yield line
    if "data_hash" in about.origin:
        yield f"- The prepared data has the fingerprint {_code(about.origin['data_hash'])}."


def _use(about: ModelDescription, tokenizer: Tokenizer) -> Iterator[str]:
    directions = about.directions.fitting()
    for direction in directions[:MAX_LISTED]:
        cue, steps = about.directions.cue(direction), []
        if cue.source:
            spelled = "".join(map(tokenizer.piece, cue.source)).replace("▁", " ").strip()
            steps.append(f"the source's tokens begin with {_code(spelled)}")
        if cue.target:
            steps.append(f"the output is forced to begin with {_code(tokenizer.piece(cue.target[0]))}")
        yield f"- {direction.source} to {direction.target}: {', and '.join(steps) or 'give the text as it is'}."
    if len(directions) > MAX_LISTED:
        yield f"- Likewise for {len(directions) - MAX_LISTED:,} more directions."
    yield f"- Give it one sentence at a time. Its scores are for a beam of {about.decode.beam}."


def _scores(about: ModelDescription) -> Iterator[str]:
    metrics = about.origin.get("metrics", {})
    if not metrics:
        yield "None are recorded."
        return
    yield from (f"- {label}: {scores}." for label, scores in score_lines(metrics))
    if "parent_dev_perplexity" in metrics:
        yield '- "Before" is the parent, and "general" is text from outside the field of the training data.'
    yield f"- BLEU's signature is {_code(about.origin.get('signature', 'unknown'))}."
    if "chrf_signature" in about.origin:
        yield f"- chrF's signature is {_code(about.origin['chrf_signature'])}."


def _licence(about: ModelDescription) -> Iterator[str]:
    if any(corpus.get("synthetic", {}).get("licence_notices") for corpus in about.origin.get("corpora", [])):
        yield "Part of its training data was written by a model whose licence allows no commercial use."
    if not about.ancestor:
        yield "Whoever trained this model chooses its licence, within the terms of its training data."
    elif about.ancestor.licence:
        commerce = " It allows no commercial use." if about.ancestor.licence_notice else ""
        yield f"The licence of {_named(about.ancestor.name)} is {_code(about.ancestor.licence)}.{commerce}"
    else:
        yield f"{_named(about.ancestor.name)} states no licence. Ask its makers before you pass this model on."
        if about.ancestor.licence_notice:
            yield "The licence of its family allows no commercial use."


def _named(reference: object) -> str:
    text = str(reference)
    return _code(PurePath(text).name if text.startswith(("/", "s3:")) else text)


def _code(text: object) -> str:
    return "`" + re.sub(r"[`\s]+", " ", str(text)) + "`"
