"""What the attention explorer shows, and the explorer as a file that needs no server."""

import base64
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dashboards.reports.html import STATIC, hash_source, templates
from workers.base.errors import BadInput
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer
from workers.translation.requests import TextRequest

if TYPE_CHECKING:
    from workers.translation.source.planner import Plan
    from workers.translation.translator import Translator

MAX_CHARACTERS = 5000
MAX_SENTENCES = 8
MAX_TOKENS = 128
MAX_WEIGHTS = 6_000_000
BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
START, END = "⟨start⟩", "⟨end⟩"


def plan_of(translator: "Translator", text: str) -> "Plan":
    """The text as translation divides it. Each sentence is searched by itself, and so has attention of its own."""
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"Attention is shown for up to {MAX_CHARACTERS:,} characters, and this text has {len(text):,}.")
    plan = translator.plan(TextRequest(text))
    if not (count := len(plan.segments)):
        raise BadInput("The text has no words to translate, so there is no attention to show.")
    if count > MAX_SENTENCES:
        raise BadInput(f"Attention is shown for up to {MAX_SENTENCES} sentences, and this text has {count}.")
    return plan


def sentences_of(plan: "Plan") -> list[str]:
    return [plan.request.text[slice(*segment.origin)] for segment in plan.segments]


def sentences_as_read(plan: "Plan") -> list[str]:
    """The network never attends to capitals, line ends or placeholders, but to what it is given in their place."""
    return [segment.text for segment in plan.segments]


def attention_view(translator: "Translator", sources: Sequence[str], targets: Sequence[str]) -> dict[str, Any]:
    """The weights with which the model writes each target from its source, as attention.js takes them."""
    from model.attention_maps import attention_maps  # PyTorch takes seconds to import, and only this needs it

    pairs = [(translator.sentence_ids(s), translator.target_ids(t)) for s, t in zip(sources, targets, strict=True)]
    config, tokenizer = translator.network.config, translator.tokenizer
    limit = min(MAX_TOKENS, config.position_limit or MAX_TOKENS)
    if (longest := max(len(ids) for pair in pairs for ids in pair)) > limit:
        raise BadInput(f"Attention is shown for up to {limit} subwords a sentence, and one here has {longest}.")
    per_head = (config.encoder_layers * len(s) ** 2 + config.decoder_layers * len(t) * len(s + t) for s, t in pairs)
    if config.heads * sum(per_head) > MAX_WEIGHTS:
        raise BadInput(f"This text has more than {MAX_WEIGHTS:,} attention weights. Give fewer sentences.")
    sentences = []
    for source, target, (source_ids, target_ids) in zip(sources, targets, pairs, strict=True):
        maps = attention_maps(translator.network, source_ids, target_ids, tokenizer.start_id, translator.cue)
        read, written = _labels(tokenizer, source_ids), _labels(tokenizer, target_ids)
        kinds = {
            "encoder": _kind(maps.encoder, read, read),
            "decoder": _kind(maps.decoder, written, [START, *written[:-1]]),
            "cross": _kind(maps.cross, written, read),
        }
        sentences.append({"source": source, "target": target, **kinds})
    return {"sentences": sentences}


def _kind(weights: Any, queries: list[str], keys: list[str]) -> dict[str, Any]:
    """Weights go as 16-bit fractions, little-endian: as JSON numbers they would be three times the size."""
    packed = (weights.float() * 65_535).round().numpy().astype("<u2").tobytes()
    layers, heads = weights.shape[:2]
    encoded = base64.b64encode(packed).decode()
    return {"queries": queries, "keys": keys, "layers": layers, "heads": heads, "weights": encoded}


def _labels(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    """A subword that goes on from the one before begins with a dot."""
    labels, is_continued = [], False
    for piece in map(tokenizer.piece, ids[:-1]):
        text = f"⟨{byte[1]}⟩" if (byte := BYTE_PIECE.fullmatch(piece)) else piece.replace(SPACE_MARK, " ").strip()
        labels.append(f"·{text}" if is_continued and piece[0].isalnum() else text or "␣")
        is_continued = piece[-1].isalnum()
    return [*labels, END]


def attention_file(view: dict[str, Any], model: str) -> str:
    def joined(*names: str) -> str:
        return "".join((STATIC / name).read_text(encoding="utf-8") for name in names)

    style, script = joined("base.css", "attention.css"), joined("attention-figures.js", "attention.js")
    policy = f"default-src 'none'; style-src {hash_source(style)}; script-src {hash_source(script)}; base-uri 'none'"
    own = {"style": Markup(style), "script": Markup(script), "policy": policy}
    return templates.get_template("attention_file.html").render(own, view=view, model=model)
