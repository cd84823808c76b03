"""How a family names our settings and tensors. One table serves to import and to export."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from model.config import TransformerConfig
from workers.models.networks import Weights


class Unfit(ValueError):
    """What stands in the way, as the end of a sentence."""


class FamilyLayout(ABC):
    embeddings: tuple[str, ...]  # the names of the one matrix
    unused: tuple[str, ...] = ()
    output = "lm_head.weight"

    @abstractmethod
    def architecture(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Our settings for their config.json, but for the vocabulary's size and `tied_output`."""

    @abstractmethod
    def scales(self, config: Mapping[str, Any]) -> tuple[bool, bool]:
        """Whether they multiply embeddings by sqrt(d_model), and whether they divide the decoder's output by it."""

    @abstractmethod
    def their_config(self, config: TransformerConfig) -> dict[str, Any]: ...

    @abstractmethod
    def names(self, config: TransformerConfig) -> Iterator[tuple[str, list[str]]]:
        """Each of our tensors with theirs, which it holds one below the other. Not the embeddings."""

    def reordered(self, weights: Weights, config: TransformerConfig, back: bool) -> Weights:
        return weights

    def imported(self, config: Mapping[str, Any], tensors: Weights) -> tuple[TransformerConfig, Weights]:
        """Empties `tensors`. Their scales are folded into the matrices, so the network needs no option for them."""
        if (
            config.get("tie_word_embeddings", True)
            and self.output in tensors
            and tensors.keys().isdisjoint(self.embeddings)
        ):
            tensors[self.embeddings[0]] = tensors[self.output]  # safetensors keeps any one name of a tied matrix
        if not (copies := [tensors.pop(name) for name in self.embeddings if name in tensors]):
            raise Unfit(f"it has no tensor {self.embeddings[0]}")
        embedding = copies.pop()
        if not all(torch.equal(each, embedding) for each in copies):
            raise Unfit("its encoder and decoder have different embeddings")
        output, (scales_up, scales_down) = tensors.pop(self.output, embedding), self.scales(config)
        if output is embedding and config.get("tie_word_embeddings") is False:
            raise Unfit(f"it has no tensor {self.output}")
        is_tied = torch.equal(output, embedding) and scales_up != scales_down
        ours = TransformerConfig(**self.architecture(config), vocab_size=len(embedding), tied_output=is_tied)
        root = ours.d_model**0.5
        weights = {"embedding.weight": embedding.float() / (1 if scales_up else root)}
        if not is_tied:
            weights["untied"] = output.float() / (root if scales_down else 1)
        for name, theirs in self.names(ours):
            if lost := next((each for each in theirs if each not in tensors), None):
                raise Unfit(f"it has no tensor {lost}")
            weights[name] = torch.cat([tensors.pop(each).float() for each in theirs])
        if stray := next((name for name in tensors if name not in self.unused), None):
            raise Unfit(f"it has a tensor {stray[:100]}, which no such model should")
        return ours, self.reordered(weights, ours, back=False)

    def exported(self, config: TransformerConfig, weights: Weights) -> tuple[dict[str, Any], Weights]:
        theirs = self.their_config(config) | {
            "vocab_size": config.vocab_size,
            "tie_word_embeddings": config.tied_output,
        }
        self._check_holds(config, theirs)
        weights, (scales_up, _) = self.reordered(weights, config, back=True), self.scales(theirs)
        embedding = weights["embedding.weight"] * (1 if scales_up else config.d_model**0.5)
        tensors: dict[str, Tensor] = {self.embeddings[0]: embedding}
        if not config.tied_output:  # transformers then ties nothing
            tensors |= {self.output: weights["untied"]} | dict.fromkeys(self.embeddings, embedding)
        for name, parts in self.names(config):
            tensors |= zip(parts, weights[name].chunk(len(parts)), strict=True)
        return theirs, {name: tensor.clone() for name, tensor in tensors.items()}

    def _check_holds(self, config: TransformerConfig, theirs: Mapping[str, Any]) -> None:
        """Whatever would not come back from an import is refused."""
        back = TransformerConfig(**self.architecture(theirs), vocab_size=config.vocab_size)
        for key in HELD_EXACTLY:
            if getattr(back, key) != getattr(config, key):
                shown = {"key_size": "d_k", "value_size": "d_v"}.get(key, key)
                raise Unfit(f"its layout has no counterpart of model.{shown}={getattr(config, key)}")


HELD_EXACTLY = (
    *("key_size", "value_size", "attention", "attention_window", "norm", "norm_kind"),
    *("positions", "activation", "biases", "guide"),
)
