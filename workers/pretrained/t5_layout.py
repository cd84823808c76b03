"""T5, with its 1.1, Flan, mT5 and MADLAD-400 variants."""

from collections.abc import Iterator, Mapping
from typing import Any

from model.config import TransformerConfig
from workers.pretrained.layout import FamilyLayout, Unfit

ACTIVATIONS = {"relu": "relu", "gated-gelu": "gated_gelu"}
SETTINGS = {
    "d_model": "d_model",
    "d_ff": "d_ff",
    "heads": "num_heads",
    "d_k": "d_kv",
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "dropout": "dropout_rate",
    "norm_epsilon": "layer_norm_epsilon",
    "relative_buckets": "relative_attention_num_buckets",
    "relative_distance": "relative_attention_max_distance",
}
FIXED = {"attention": "dot", "norm": "pre", "norm_kind": "rms", "positions": "relative", "biases": False}


class T5Layout(FamilyLayout):
    embeddings = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
    unused = ("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight",)

    def architecture(self, config: Mapping[str, Any]) -> dict[str, Any]:
        kind = config.get("feed_forward_proj", "gated-gelu" if config["model_type"] == "mt5" else "relu")
        if kind not in ACTIVATIONS:
            raise Unfit(f"its feed_forward_proj is {kind!r}")
        given = {"num_decoder_layers": config["num_layers"], **config}
        # Where an early model leaves a setting out, transformers has the same default as we do.
        settings = {ours: given[theirs] for ours, theirs in SETTINGS.items() if theirs in given}
        return settings | FIXED | {"d_v": config["d_kv"], "activation": ACTIVATIONS[kind]}

    def scales(self, config: Mapping[str, Any]) -> tuple[bool, bool]:
        is_first_version = config["model_type"] == "t5" and config.get("tie_word_embeddings", True)
        return False, bool(config.get("scale_decoder_outputs", is_first_version))

    def their_config(self, config: TransformerConfig) -> dict[str, Any]:
        kind = next((theirs for theirs, ours in ACTIVATIONS.items() if ours == config.activation), "relu")
        settings = {theirs: getattr(config, ours) for ours, theirs in SETTINGS.items()}
        names = {"model_type": "t5", "architectures": ["T5ForConditionalGeneration"]}
        return names | settings | {"d_kv": config.key_size, "feed_forward_proj": kind}

    def names(self, config: TransformerConfig) -> Iterator[tuple[str, list[str]]]:
        expand = ["wi_0", "wi_1"] if config.activation == "gated_gelu" else ["wi"]
        own = "self_attention", "SelfAttention", {"query_key_value": ["q", "k", "v"], "output": ["o"]}
        cross = "cross_attention", "EncDecAttention", {"query": ["q"], "key_value": ["k", "v"], "output": ["o"]}
        feed_forward = "feed_forward", "DenseReluDense", {"expand": expand, "contract": ["wo"]}
        stacks = (
            ("encoder", "source", config.encoder_layers, [own, feed_forward]),
            ("decoder", "target", config.decoder_layers, [own, cross, feed_forward]),
        )
        for stack, side, layers, sublayers in stacks:
            yield f"{stack}_norm.weight", [f"{stack}.final_layer_norm.weight"]
            yield (
                f"{side}_positions.biases.weight",
                [f"{stack}.block.0.layer.0.{own[1]}.relative_attention_bias.weight"],
            )
            for layer in range(layers):
                for index, (ours, theirs, projections) in enumerate(sublayers):
                    here, there = f"{stack}.{layer}.{ours}", f"{stack}.block.{layer}.layer.{index}"
                    yield f"{here}.norm.weight", [f"{there}.layer_norm.weight"]
                    for name, parts in projections.items():
                        yield f"{here}.sublayer.{name}.weight", [f"{there}.{theirs}.{part}.weight" for part in parts]
