"""Scores a public T5 on a test set, by transformers' own search and by ours.

python -m benchmarks.pretrained SOURCE_FILE TARGET_FILE --target de
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import torch
import typer

from model.kernels.prepacked import PrepackedLinear
from model.kernels.products import has_onednn_on_amd
from workers.metrics.scores import score_corpus
from workers.textfiles.lines import read_lines

BATCH_SIZE = 16
WAYS = ("transformers", "evaluate", "evaluate-int8", "translate-int8")


def by_transformers(name: str, target: str, sources: list[str]) -> list[str]:
    """With the settings that the model's own configuration has for this direction."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    # The same float32 products, laid out once. On some processors PyTorch's default takes twice as long.
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and has_onednn_on_amd():
            layer.forward = PrepackedLinear(layer.weight, None)  # type: ignore[method-assign, assignment]
    settings = dict(model.config.task_specific_params[f"translation_en_to_{target}"])
    prefix, outputs = settings.pop("prefix"), [""] * len(sources)
    order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    for start in range(0, len(order), BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        inputs = tokenizer([prefix + sources[index] for index in batch], padding=True, return_tensors="pt")
        with torch.inference_mode():
            texts = tokenizer.batch_decode(model.generate(**inputs, **settings), skip_special_tokens=True)
        for index, text in zip(batch, texts, strict=True):
            outputs[index] = text
    return outputs


def by_transduce(name: str, target: str, way: str) -> Callable[[list[str]], list[str]]:
    from workers.tasks.stored_models import open_translator
    from workers.translation.requests import TextRequest

    engine = "ctranslate2-int8" if way.endswith("int8") else "pytorch"
    model = open_translator(f"hf:{name}", "cpu", engine).towards("en", target)
    if way.startswith("evaluate"):
        return lambda sources: [each.text for each in model.search(sources, model.decode)]
    return lambda sources: [each.text for each in model.translate_requests([*map(TextRequest, sources)], model.decode)]


def main(
    source_file: Path,
    target_file: Path,
    target: str = "de",
    model: str = "google-t5/t5-small",
    way: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(WAYS)}. Default: all.")] = None,
) -> None:
    sources, references = (list(read_lines(path, None)) for path in (source_file, target_file))
    for each in way or WAYS:
        started = time.perf_counter()
        is_theirs = each == "transformers"
        outputs = by_transformers(model, target, sources) if is_theirs else by_transduce(model, target, each)(sources)
        scores = score_corpus(outputs, [references], language=target)
        print(
            f"{each}: BLEU {scores.bleu:.2f}, chrF {scores.chrf:.2f}, {time.perf_counter() - started:.0f} s", flush=True
        )


if __name__ == "__main__":
    typer.run(main)
