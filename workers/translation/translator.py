"""Text in, text out, in the order given."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import overload

import torch
from safetensors.torch import load_file

from model.config import SearchConfig
from model.decoding import CachedDecoder
from model.loss import log_likelihoods
from model.packing import Packed
from model.search import Hypothesis, Symbols, beam_search
from model.transformer import Transformer
from workers.data.tokenizer import TOKENIZER_FILE, Tokenizer
from workers.errors import BadInput, Diverged
from workers.networks import network_with, pick_device
from workers.translation.defaults import BATCH_SIZE
from workers.translation.folder import WEIGHTS_FILE, read_description
from workers.translation.requests import SURROGATE, TextRequest
from workers.translation.results import LIMIT_WARNING, SPLIT_WARNING, UNKNOWN_WARNING, Candidate, Translation
from workers.translation.segments import encode_line, is_blank, split_to_fit

# Long sentences and wide beams make a batch smaller than asked for, to bound memory.
MAX_BATCH_BEAM_TOKENS = 16_384
MAX_SEGMENT_TOKENS = 512


class Translator:
    def __init__(self, network: Transformer, tokenizer: Tokenizer, decode: SearchConfig, source: str, target: str):
        self.network = network.eval()
        self.tokenizer = tokenizer
        self.decode = decode
        self.source, self.target = source, target
        self.device = network.embedding.weight.device
        self._symbols = Symbols(tokenizer.start_id, tokenizer.end_id, tokenizer.banned_ids)
        positions = network.config.position_limit
        self._max_tokens = None if positions is None else positions - 1

    @staticmethod
    def from_folder(folder: str | PathLike[str], device: str = "auto") -> "Translator":
        path = Path(folder)
        description = read_description(path)
        network = network_with(description.model, load_file(path / WEIGHTS_FILE), pick_device(device))
        tokenizer = Tokenizer.from_file(path / TOKENIZER_FILE)
        return Translator(network, tokenizer, description.decode, description.source, description.target)

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, texts: str, *, beam: int | None = ..., alpha: float | None = ..., batch_size: int = ...
    ) -> str: ...
    @overload
    def translate(
        self, texts: Sequence[str], *, beam: int | None = ..., alpha: float | None = ..., batch_size: int = ...
    ) -> list[str]: ...
    def translate(
        self,
        texts: str | Sequence[str],
        *,
        beam: int | None = None,
        alpha: float | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> str | list[str]:
        """A translation for a string, or a list of them for a list. Doubtful results raise a `UserWarning`."""
        results = self.search(_as_list(texts), self.search_config(beam, alpha), batch_size=batch_size)
        for index, result in enumerate(results):
            for warning in result.warnings:
                warnings.warn(f"text {index}: {warning}", stacklevel=2)
        return results[0].text if isinstance(texts, str) else [result.text for result in results]

    @torch.inference_mode()
    def score(self, sources: str | Sequence[str], targets: str | Sequence[str]) -> list[float]:
        """The natural log of P(target | source) for each pair, the end symbol included."""
        sources, targets = _as_list(sources), _as_list(targets)
        if len(sources) != len(targets):
            raise BadInput(f"{len(sources)} sources cannot be paired with {len(targets)} targets.")
        pairs = [(self.sentence_ids(s), self.sentence_ids(t)) for s, t in zip(sources, targets, strict=True)]
        widths = [max(map(len, pair)) for pair in pairs]
        for number, width in enumerate(widths, 1):
            if self._max_tokens is not None and width - 1 > self._max_tokens:
                raise BadInput(f"Pair {number} has {width} tokens, more than the model's max_positions.")
        scores = [0.0] * len(pairs)
        for batch in _batches(widths, BATCH_SIZE, MAX_BATCH_BEAM_TOKENS):
            source, target = (Packed.of([pairs[index][side] for index in batch], self.device) for side in (0, 1))
            values = log_likelihoods(self.network, source, target, self.tokenizer.start_id).tolist()
            for index, value in zip(batch, values, strict=True):
                scores[index] = value
        return scores

    def sentence_ids(self, line: str) -> list[int]:
        return [*encode_line(self.tokenizer, line), self.tokenizer.end_id]

    def search_config(self, beam: int | None, alpha: float | None) -> SearchConfig:
        """The model's own settings, but for those given."""
        try:
            config = self.decode if beam is None else replace(self.decode, beam=beam)
            return config if alpha is None else replace(config, alpha=alpha)
        except ValueError as error:
            raise BadInput(f"{error}.") from error

    def translate_requests(
        self, requests: Sequence[TextRequest], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> list[Translation]:
        return self.search([request.text for request in requests], config, n_best, batch_size)

    def search(
        self, texts: Sequence[str], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> list[Translation]:
        """Each line of a text is translated by itself."""
        if not 1 <= n_best <= config.beam:
            raise BadInput(f"A beam of {config.beam} gives 1 to {config.beam} best translations, not {n_best}.")
        if batch_size < 1:
            raise BadInput(f"The batch size must be at least 1, not {batch_size}.")
        plans = [[self._segments(line) for line in text.split("\n")] for text in texts]
        found = iter(
            self._search_ids([ids for plan in plans for line in plan for ids in line], config, n_best, batch_size)
        )
        return [self._assemble(plan, [[next(found) for _ in line] for line in plan]) for plan in plans]

    def _segments(self, line: str) -> list[list[int]]:
        if is_blank(line):
            return []
        limit = min(MAX_SEGMENT_TOKENS, self._max_tokens or MAX_SEGMENT_TOKENS)
        return split_to_fit(self.tokenizer, encode_line(self.tokenizer, line), limit)

    @torch.inference_mode()
    def _search_ids(
        self, segments: list[list[int]], config: SearchConfig, n_best: int, batch_size: int
    ) -> list[list[Hypothesis]]:
        results: list[list[Hypothesis]] = [[] for _ in segments]
        for batch in _batches(list(map(len, segments)), batch_size, MAX_BATCH_BEAM_TOKENS // config.beam):
            source = Packed.of([[*segments[index], self.tokenizer.end_id] for index in batch], self.device)
            limits = [max(1, len(segments[index]) + config.extra_length) for index in batch]
            limits = [min(limit, self._max_tokens or limit) for limit in limits]
            found = beam_search(CachedDecoder(self.network, source), limits, self._symbols, config, n_best, self.device)
            for index, hypotheses in zip(batch, found, strict=True):
                if not hypotheses:
                    raise Diverged("The model's scores are not finite numbers: its training diverged.")
                results[index] = hypotheses
        return results

    def _assemble(self, plan: list[list[list[int]]], found: list[list[list[Hypothesis]]]) -> Translation:
        """Both arguments go by line, then by segment."""
        segments = [hypotheses for line in found for hypotheses in line]
        candidates = []
        for rank in range(min(map(len, segments), default=1)):
            lines = [" ".join(self.tokenizer.decode(part[rank].ids).strip() for part in line) for line in found]
            score = sum(hypotheses[rank].score for hypotheses in segments)
            log_probability = sum(hypotheses[rank].log_probability for hypotheses in segments)
            candidates.append(Candidate("\n".join(lines), score, log_probability))
        doubts = {
            SPLIT_WARNING: any(len(line) > 1 for line in plan),
            LIMIT_WARNING: any(hypotheses[0].hit_limit for hypotheses in segments),
            UNKNOWN_WARNING: any(self.tokenizer.unknown_id in ids for line in plan for ids in line),
        }
        tokens = sum(len(hypotheses[0].ids) for hypotheses in segments)
        return Translation(candidates, [warning for warning, applies in doubts.items() if applies], tokens)


def _as_list(texts: str | Sequence[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise BadInput(f"Text {index} is {type(text).__name__}, not a string.")
        if SURROGATE.search(text):
            raise BadInput(f"Text {index} has a lone surrogate, so it was decoded wrongly somewhere.")
    return listed


def _batches(lengths: list[int], max_sentences: int, max_tokens: int) -> Iterator[list[int]]:
    """Indices, grouped by similar length."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == max_sentences or (len(batch) + 1) * lengths[index] > max_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
