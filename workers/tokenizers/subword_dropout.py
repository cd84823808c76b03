"""Splits a source's subwords at random, so that a model learns the parts that unseen words are made of.

The idea is BPE-dropout's (Provilkov et al. 2020). It works on ids here, so prepared data need not be encoded again.
"""

import random

from workers.tokenizers.subwords import Tokenizer


class SubwordDropout:
    def __init__(self, tokenizer: Tokenizer, rate: float, longest: int) -> None:
        self._rate, self._longest = rate, longest
        ids = tokenizer.text_pieces
        self._halves = {
            token: [(ids[p[:cut]], ids[p[cut:]]) for cut in range(1, len(p)) if p[:cut] in ids and p[cut:] in ids]
            for p, token in ids.items()
        }

    def __call__(self, ids: list[int], seed: str) -> list[int]:
        """The same text. A sentence that would outgrow `longest`, and so perhaps the model, stays as it is."""
        generator = random.Random(seed)
        waiting, split = list(reversed(ids)), []
        while waiting:
            token = waiting.pop()
            if generator.random() < self._rate and (halves := self._halves.get(token)):
                waiting += reversed(generator.choice(halves))
            else:
                split.append(token)
        return split if len(split) <= self._longest else ids
