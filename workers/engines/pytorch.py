"""The reference engine: our own beam search, over the network as it was trained."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import torch

from model.config import NO_CUE, Cue, SearchConfig
from model.kernels.packing import Packed
from model.kernels.prepacked import prepacked
from model.search.beam import Hypothesis, Symbols, beam_search
from model.search.stepwise import CachedDecoder
from model.transformer import Transformer
from workers.base.errors import Diverged
from workers.engines.length_batches import batches
from workers.tokenizers.subwords import Tokenizer


class TorchEngine:
    """The weights must stay as they are from the first search on."""

    name = "pytorch"

    def __init__(self, network: Transformer, tokenizer: Tokenizer, notice: str | None = None) -> None:
        self.network = network.eval()
        self.notice = notice
        self._symbols = Symbols(tokenizer.start_id, tokenizer.end_id, tokenizer.banned_ids)

    @cached_property
    def _prepacked(self) -> Transformer:
        return prepacked(self.network)

    @torch.inference_mode()
    def search(
        self,
        sources: Sequence[list[int]],
        limits: Sequence[int],
        config: SearchConfig,
        n_best: int,
        batch_size: int,
        prefixes: Sequence[list[int]] | None = None,
        banned: Collection[int] = (),
        cue: Cue = NO_CUE,
    ) -> list[list[Hypothesis]]:
        *opening, start = self._symbols.start, *cue.target
        symbols = replace(self._symbols, start=start, banned=(*self._symbols.banned, *banned))
        device = self.network.embedding.weight.device
        results: list[list[Hypothesis]] = [[] for _ in sources]
        for batch in batches(list(map(len, sources)), batch_size, config.beam):
            source = Packed.of([[*cue.source, *sources[index], symbols.end] for index in batch], device)
            decoder = CachedDecoder(self._prepacked, source)
            decoder.begin_with(opening)
            found = beam_search(
                decoder,
                [limits[index] for index in batch],
                symbols,
                config,
                n_best,
                device,
                [prefixes[index] for index in batch] if prefixes else None,
            )
            for index, hypotheses in zip(batch, found, strict=True):
                if not hypotheses:
                    raise Diverged("The model's scores are not finite numbers: its training diverged.")
                results[index] = hypotheses
        return results
