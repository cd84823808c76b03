"""The model that a run starts from."""

import unicodedata
from dataclasses import replace
from functools import cached_property

import torch
from safetensors.torch import load_file

from workers.base.directions import Directions
from workers.base.locations import Location
from workers.engines.predictor import LoadedModel
from workers.models.folder import WEIGHTS_FILE
from workers.models.networks import Weights, network_with
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import SPACE_MARK, TOKENIZER_FILE, Tokenizer
from workers.training.plan import TrainingPlan

ROWS_BY_TOKEN = ("embedding.weight", "untied", "output_bias")


class Parent:
    def __init__(self, folder: Location) -> None:
        self._folder = folder

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return read_tokenizer((self._folder / TOKENIZER_FILE).cached())

    def as_it_was(self, plan: TrainingPlan, device: torch.device) -> LoadedModel:
        """With its own vocabulary, and the job's directions and search."""
        config = replace(plan.model, vocab_size=self.tokenizer.size)
        # A cue in words may have letters that were only added to the vocabulary.
        cues = {each: plan.directions.cue(each) for each in plan.directions.fitting()}
        known = {
            each: replace(cue, source=tuple(t for t in cue.source if t < config.vocab_size))
            for each, cue in cues.items()
        }
        return LoadedModel(
            network_with(config, self._weights(), device), self.tokenizer, plan.decode, Directions.cued(known)
        )

    def weights_for(self, tokenizer: Tokenizer) -> Weights:
        """A piece that it lacks starts halfway between the unknown symbol, which stood for it, and its look-alikes."""
        weights, own = self._weights(), self.tokenizer
        likes = [_look_alikes(tokenizer.piece(token), own) for token in range(own.size, tokenizer.size)]
        for name in filter(weights.__contains__, ROWS_BY_TOKEN) if likes else ():
            rows = weights[name]
            added = [(rows[own.unknown_id] + rows[ids].mean(0)) / 2 for ids in likes]
            weights[name] = torch.cat([rows, torch.stack(added)])
        return weights

    def _weights(self) -> Weights:
        return load_file((self._folder / WEIGHTS_FILE).cached())


def _look_alikes(piece: str, tokenizer: Tokenizer) -> list[int]:
    """For Ä, those of ä and A."""
    forms = {piece.swapcase(), unicodedata.normalize("NFD", piece.lstrip(SPACE_MARK) or piece)[0]}
    return sorted(tokenizer.text_pieces[form] for form in forms if form in tokenizer.text_pieces) or [
        tokenizer.unknown_id
    ]
