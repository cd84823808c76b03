"""Marian, M2M-100 with NLLB, and Pegasus. transformers gives them all the names that fairseq's Transformer has."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch

from model.config import TransformerConfig
from model.positions import sinusoids
from workers.models.networks import Weights
from workers.pretrained.layout import FamilyLayout, Unfit

NORM_EPSILON = 1e-5
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish", "gelu": "gelu"}
BIAS = "final_logits_bias"
TABLES = ("model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight")
# A stored table may have been rounded to 16 bits.
TABLE_TOLERANCE = 0.005
# Its table of positions has an end. This is twice what a segment may have.
EXPORTED_POSITIONS = 1024


class M2m100Layout(FamilyLayout):
    embeddings = ("model.shared.weight", "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight")
    unused: tuple[str, ...] = tuple(f"{name}s" for name in TABLES)
    model_type, model_class = "m2m_100", "M2M100ForConditionalGeneration"
    fixed: ClassVar[dict[str, Any]] = {"norm": "pre", "positions": "fairseq"}
    defaults: ClassVar[dict[str, Any]] = {"activation_function": "relu", "scale_embedding": True}

    def architecture(self, config: Mapping[str, Any]) -> dict[str, Any]:
        for setting in ("ffn_dim", "attention_heads"):
            if config[f"encoder_{setting}"] != config[f"decoder_{setting}"]:
                raise Unfit(f"its encoder_{setting} and decoder_{setting} differ")
        if (kind := (self.defaults | config)["activation_function"]) not in ACTIVATIONS:  # type: ignore[operator]
            raise Unfit(f"its activation_function is {kind!r}")
        if not config.get("share_encoder_decoder_embeddings", True):
            raise Unfit("its source and target have separate vocabularies")
        sizes = {"d_ff": config["encoder_ffn_dim"], "heads": config["encoder_attention_heads"]}
        sizes |= {key: config[key] for key in ("d_model", "encoder_layers", "decoder_layers")}
        settings = {
            "activation": ACTIVATIONS[kind],
            "norm_epsilon": NORM_EPSILON,
            "dropout": config.get("dropout", 0.1),
        }
        return sizes | settings | self.fixed

    def scales(self, config: Mapping[str, Any]) -> tuple[bool, bool]:
        return bool(config.get("scale_embedding", self.defaults["scale_embedding"])), False

    def their_config(self, config: TransformerConfig) -> dict[str, Any]:
        if config.d_model % config.heads:
            raise Unfit("its layout needs model.heads to divide model.d_model")
        return {
            "model_type": self.model_type,
            "architectures": [self.model_class],
            **{key: getattr(config, key) for key in ("d_model", "encoder_layers", "decoder_layers")},
            **{key: getattr(config, key) for key in ("dropout", "attention_dropout")},
            **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], config.d_ff),
            **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], config.heads),
            **dict.fromkeys(["encoder_layerdrop", "decoder_layerdrop"], 0.0),
            "activation_function": ACTIVATIONS.get(config.activation, "relu"),
            "max_position_embeddings": EXPORTED_POSITIONS,
            "scale_embedding": True,
        }

    def names(self, config: TransformerConfig) -> Iterator[tuple[str, list[str]]]:
        for kind in ("weight", "bias"):
            for ours, theirs in self._modules(config):
                yield f"{ours}.{kind}", [f"model.{each}.{kind}" for each in theirs]

    def _modules(self, config: TransformerConfig) -> Iterator[tuple[str, list[str]]]:
        own = "self_attention", "self_attn", {"query_key_value": "qkv", "output": ["out"]}
        cross = "cross_attention", "encoder_attn", {"query": "q", "key_value": "kv", "output": ["out"]}
        stacks = ("encoder", config.encoder_layers, [own]), ("decoder", config.decoder_layers, [own, cross])
        for stack, layers, attentions in stacks:
            if config.norm == "pre":
                yield f"{stack}_norm", [f"{stack}.layer_norm"]
            for layer in range(layers):
                here, there = f"{stack}.{layer}", f"{stack}.layers.{layer}"
                for ours, theirs, projections in attentions:
                    yield f"{here}.{ours}.norm", [f"{there}.{theirs}_layer_norm"]
                    for name, parts in projections.items():
                        yield f"{here}.{ours}.sublayer.{name}", [f"{there}.{theirs}.{part}_proj" for part in parts]
                yield f"{here}.feed_forward.norm", [f"{there}.final_layer_norm"]
                yield f"{here}.feed_forward.sublayer.expand", [f"{there}.fc1"]
                yield f"{here}.feed_forward.sublayer.contract", [f"{there}.fc2"]


class MarianLayout(M2m100Layout):
    """The paper's model, with a bias on the output. It has all sines first, which is only another order of features."""

    model_type, model_class = "marian", "MarianMTModel"
    fixed: ClassVar[dict[str, Any]] = {"norm": "post", "output_bias": True}
    defaults: ClassVar[dict[str, Any]] = {"activation_function": "gelu", "scale_embedding": False}

    def imported(self, config: Mapping[str, Any], tensors: Weights) -> tuple[TransformerConfig, Weights]:
        bias = tensors.pop(BIAS, None)
        for table in [tensors.pop(name).float() for name in TABLES if name in tensors]:
            expected = sinusoids(*table.shape)[:, _sines_first(table.size(1))]
            if (table - expected).abs().max() > TABLE_TOLERANCE:
                raise Unfit("its table of positions is not Marian's")
        ours, weights = super().imported(config, tensors)
        return ours, weights | {"output_bias": torch.zeros(ours.vocab_size) if bias is None else bias.float().flatten()}

    def exported(self, config: TransformerConfig, weights: Weights) -> tuple[dict[str, Any], Weights]:
        theirs, tensors = super().exported(config, weights)
        return theirs, tensors | {BIAS: weights.get("output_bias", torch.zeros(config.vocab_size))[None]}

    def reordered(self, weights: Weights, config: TransformerConfig, back: bool) -> Weights:
        order = _sines_first(config.d_model) if back else _sines_first(config.d_model).argsort()
        moved = {}
        for name, tensor in weights.items():
            layer = name.split(".")[-2:][0]
            writes = layer in ("output", "contract") or layer.endswith("norm")
            moved[name] = tensor[order] if writes else tensor[:, order] if tensor.dim() == 2 else tensor
        return moved


class PegasusLayout(MarianLayout):
    """Marian with pre-norm. It is only written, for those of our own models that have that."""

    model_type, model_class = "pegasus", "PegasusForConditionalGeneration"
    fixed: ClassVar[dict[str, Any]] = {"norm": "pre", "output_bias": True}

    def exported(self, config: TransformerConfig, weights: Weights) -> tuple[dict[str, Any], Weights]:
        theirs, tensors = super().exported(config, weights)
        table = sinusoids(EXPORTED_POSITIONS, config.d_model)[:, _sines_first(config.d_model)].float()
        return theirs, tensors | {name: table.clone() for name in TABLES}


def _sines_first(d_model: int) -> torch.Tensor:
    return torch.cat([torch.arange(0, d_model, 2), torch.arange(1, d_model, 2)])
