"""The reference engine: our own beam search, over the network as it was trained."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import torch

from model.config import NO_CUE, Cue, SearchConfig
from model.kernels.packing import Packed
from model.kernels.prepacked import prepacked
from model.search.beam import Symbols, beam_search
from model.search.stepwise import CachedDecoder
from model.transformer import Transformer
from workers.base.errors import Diverged
from workers.engines.engine import DIVERGED, Engine, Found
from workers.engines.length_batches import batches
from workers.engines.members import Member
from workers.tokenizers.subwords import Tokenizer


class TorchEngine(Engine):
    """The weights must stay as they are from the first search on."""

    name = "pytorch"

    def __init__(self, members: Sequence[Member], tokenizer: Tokenizer) -> None:
        super().__init__(members, tokenizer)
        self._networks = [member.network for member in members]
        self._symbols = Symbols(tokenizer.start_id, tokenizer.end_id, tokenizer.banned_ids)

    @cached_property
    def _prepacked(self) -> list[Transformer]:
        return list(map(prepacked, self._networks))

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
    ) -> Found:
        *opening, start = self._symbols.start, *cue.target
        symbols = replace(self._symbols, start=start, banned=(*self._symbols.banned, *banned))
        device = self._networks[0].embedding.weight.device
        results: Found = [[] for _ in sources]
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
                [sources[index] for index in batch],
            )
            for index, hypotheses in zip(batch, found, strict=True):
                if not hypotheses:
                    raise Diverged(DIVERGED)
                results[index] = hypotheses
        return results
