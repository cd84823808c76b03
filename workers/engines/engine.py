"""What all engines do. Only the PyTorch engine and CTranslate2's wait for PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from model.config import NO_CUE, Cue, SearchConfig
from model.search.hypotheses import Hypothesis
from workers.engines.members import Member
from workers.tokenizers.subwords import Tokenizer

if TYPE_CHECKING:
    import numpy as np

DIVERGED = "The model's scores are not finite numbers: its training diverged."

Found = list[list[Hypothesis]]


class Engine(ABC):
    name: str  # of the engine that really runs, so never "auto"
    notice: str | None = None  # why it is not the one that was asked for
    works_aside = False  # whether `start` returns while the search runs

    def __init__(self, members: Sequence[Member], tokenizer: Tokenizer) -> None:
        self.members, self.tokenizer = members, tokenizer

    @abstractmethod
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
        """Each source's best hypotheses, best first, or its one sample. Sources come without the end symbol.

        A hypothesis begins with its source's prefix, which counts towards its probability and its limit.
        After it come none of the `banned` tokens. The cue counts towards nothing, and is in no hypothesis.
        """

    def start(self, *arguments: Any) -> Callable[[], Found]:
        """Takes what `search` does. Call the result once, to wait for the hypotheses."""
        return partial(self.search, *arguments)

    def alignment(self, source: list[int], target: list[int], cue: Cue) -> "np.ndarray":
        """[target, source]: the first member's cross-attention, averaged over its layers and heads."""
        from model.attention_maps import attention_maps

        end, start = [self.tokenizer.end_id], self.tokenizer.start_id
        cross = attention_maps(self.members[0].network, source + end, target + end, start, cue).cross
        return cross.float().nan_to_num().mean((0, 1))[:-1, :-1].numpy()
