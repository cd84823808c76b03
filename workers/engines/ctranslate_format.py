"""Writes a network in CTranslate2's format, or says why that would not be the same network."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from ctranslate2 import specs
from torch import Tensor

from model.positions import SINUSOIDS
from model.transformer import Transformer
from workers.engines.conversion import SINUSOID_ROWS, NotConvertible, check_settings, in_8_bits
from workers.tokenizers.subwords import Tokenizer

ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gated_gelu": "GELUTanh"}


def convert(network: Transformer, tokenizer: Tokenizer, folder: Path, int8: bool = False) -> None:
    """The result adds the source's end symbol itself."""
    check_settings(network.config, "CTranslate2")
    spec = _Converter(network, int8).spec()
    pieces = [tokenizer.piece(token) for token in range(tokenizer.size)]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.bos_token = spec.config.decoder_start_token = pieces[tokenizer.start_id]
    spec.config.eos_token, spec.config.unk_token = pieces[tokenizer.end_id], pieces[tokenizer.unknown_id]
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = network.config.norm_epsilon
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


class _Converter:
    """Moves each of our tensors into its place in CTranslate2's specification."""

    def __init__(self, network: Transformer, int8: bool) -> None:
        self.config, self.int8 = network.config, int8
        self.left = {name: tensor.float().cpu() for name, tensor in network.state_dict().items()}
        # CTranslate2 has one size for keys and values. Zeros widen the narrower and change no product.
        self.head_size = max(self.config.key_size, self.config.value_size)

    def spec(self) -> Any:
        config = self.config
        shape = {
            "num_heads": config.heads,
            "pre_norm": config.norm == "pre",
            "head_dim": self.head_size,
            "activation": specs.Activation[ACTIVATIONS[config.activation]],
            "ffn_glu": config.activation == "gated_gelu",
            "rms_norm": config.norm_kind == "rms",
            "relative_attention_bias": config.positions == "relative",
        }
        encoder = specs.TransformerEncoderSpec(config.encoder_layers, **shape)
        decoder = specs.TransformerDecoderSpec(config.decoder_layers, **shape)
        tied = [decoder.projection] if config.tied_output else []
        self._matrix([encoder.embeddings[0], decoder.embeddings, *tied], self.left.pop("embedding.weight"))
        if not tied:
            self._matrix([decoder.projection], self.left.pop("untied"))
        if config.output_bias:
            decoder.projection.bias = self.left.pop("output_bias").numpy()
        self._stack(encoder, "encoder", "source_positions")
        self._stack(decoder, "decoder", "target_positions")
        for number, layer in enumerate(decoder.layer):
            self._attention(layer.attention, f"decoder.{number}.cross_attention", {"query": "q", "key_value": "kv"})
        if self.left:
            raise NotConvertible(f"CTranslate2 has no place for the weight {next(iter(self.left))}")
        return specs.TransformerSpec(encoder, decoder)

    def _stack(self, spec: Any, name: str, positions: str) -> None:
        if self.config.positions == "learned":
            spec.position_encodings.encodings = self.left.pop(f"{positions}.table").numpy()
        elif self.config.positions == "relative":
            biases = self.left.pop(f"{positions}.biases.weight").numpy()
            for layer in spec.layer:
                layer.self_attention.relative_attention_bias = biases
                layer.self_attention.relative_attention_max_distance = np.int32(self.config.relative_distance)
        else:
            table = SINUSOIDS[self.config.positions](SINUSOID_ROWS, self.config.d_model)
            spec.position_encodings.encodings = table.float().numpy()
        if self.config.norm == "pre":
            self._norm(spec.layer_norm, f"{name}_norm")
        for number, layer in enumerate(spec.layer):
            self._attention(layer.self_attention, f"{name}.{number}.self_attention", {"query_key_value": "qkv"})
            feed_forward = f"{name}.{number}.feed_forward"
            self._norm(layer.ffn.layer_norm, f"{feed_forward}.norm")
            halves = [
                layer.ffn.linear_0,
                *([layer.ffn.linear_0_noact] if self.config.activation == "gated_gelu" else []),
            ]
            expand = self._take(f"{feed_forward}.sublayer.expand")
            for index, linear in enumerate(halves):
                self._linear(linear, *(tensor.chunk(len(halves))[index] for tensor in expand))
            self._linear(layer.ffn.linear_1, *self._take(f"{feed_forward}.sublayer.contract"))

    def _attention(self, spec: Any, name: str, projections: dict[str, str]) -> None:
        """`projections` says which of queries, keys and values each of our fused layers makes."""
        self._norm(spec.layer_norm, f"{name}.norm")
        spec.queries_scale = self.config.key_size**-0.5 if self.config.attention == "scaled_dot" else 1.0
        *inputs, output = spec.linear
        for linear, (projection, parts) in zip(inputs, projections.items(), strict=True):
            self._linear(
                linear, *(self._widen(tensor, parts) for tensor in self._take(f"{name}.sublayer.{projection}"))
            )
        weight, *bias = self._take(f"{name}.sublayer.output")
        self._linear(output, self._widen(weight.T, "v").T, *bias)

    def _widen(self, tensor: Tensor, parts: str) -> Tensor:
        """Gives each head of each part `head_size` rows."""
        config = self.config
        if config.key_size == config.value_size:
            return tensor
        sizes = [config.value_size if part == "v" else config.key_size for part in parts]
        blocks = tensor.movedim(0, -1).split([config.heads * size for size in sizes], -1)
        heads = [block.unflatten(-1, (config.heads, -1)) for block in blocks]
        widened = [F.pad(block, (0, self.head_size - block.size(-1))).flatten(-2) for block in heads]
        return torch.cat(widened, -1).movedim(-1, 0)

    def _linear(self, spec: Any, weight: Tensor, bias: Tensor | None = None) -> None:
        self._matrix([spec], weight)
        if bias is not None:
            spec.bias = bias.contiguous().numpy()

    def _matrix(self, users: list[Any], weight: Tensor) -> None:
        values, scales = in_8_bits(weight.numpy(), adds_pairs_in_16_bits=True) if self.int8 else (weight.numpy(), None)
        for spec in users:
            spec.weight = np.ascontiguousarray(values)
            if self.int8:
                spec.weight_scale = scales

    def _norm(self, spec: Any, name: str) -> None:
        for field, tensor in zip(("gamma", "beta"), self._take(name), strict=False):
            setattr(spec, field, tensor.numpy())

    def _take(self, name: str) -> list[Tensor]:
        """The weight, and the bias if there is one."""
        return [self.left.pop(key) for key in (f"{name}.weight", f"{name}.bias") if key in self.left]
