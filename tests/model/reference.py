"""Independent answers: the paper's equations on padded tensors, in PyTorch's own layers."""

import math

import torch
from torch import nn

from model import Transformer, TransformerConfig

CPU = torch.device("cpu")


def tiny_network(seed=0, **changes):
    """In float64, with biases and norms moved off their neutral starting values."""
    torch.manual_seed(seed)
    shape = {
        "vocab_size": 23,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "d_model": 16,
        "d_ff": 24,
        "heads": 4,
        "dropout": 0.0,
    }
    network = Transformer(TransformerConfig(**shape | changes)).double().eval()
    for parameter in network.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.2 * torch.randn_like(parameter)
    return network


def paper_positions(length, d_model):
    def entry(position, column):
        angle = position / 10000 ** (column // 2 * 2 / d_model)
        return math.cos(angle) if column % 2 else math.sin(angle)

    return torch.tensor([[entry(p, c) for c in range(d_model)] for p in range(length)], dtype=torch.float64)


def _torch_layer_weights(layer):
    residuals = [layer.self_attention, *([layer.cross_attention] if hasattr(layer, "cross_attention") else [])]
    weights = {}
    for kind in ("weight", "bias"):
        for number, residual in enumerate([*residuals, layer.feed_forward], 1):
            weights[f"norm{number}.{kind}"] = getattr(residual.norm, kind)
        for name, residual in zip(("self_attn", "multihead_attn"), residuals, strict=False):
            attention = residual.sublayer
            parts = [attention.query_key_value] if name == "self_attn" else [attention.query, attention.key_value]
            weights[f"{name}.in_proj_{kind}"] = torch.cat([getattr(part, kind) for part in parts])
            weights[f"{name}.out_proj.{kind}"] = getattr(attention.output, kind)
        weights[f"linear1.{kind}"] = getattr(layer.feed_forward.sublayer.expand, kind)
        weights[f"linear2.{kind}"] = getattr(layer.feed_forward.sublayer.contract, kind)
    return weights


def reference_logits(network, source, target, source_lengths):
    """`network`'s weights run through nn.TransformerEncoderLayer and DecoderLayer. Gradients flow back to them."""
    config, matrix = network.config, network.embedding.weight
    settings = {"dropout": 0.0, "layer_norm_eps": 1e-6, "batch_first": True, "norm_first": config.norm == "pre"}
    encoder_layer = nn.TransformerEncoderLayer(config.d_model, config.heads, config.d_ff, **settings)
    decoder_layer = nn.TransformerDecoderLayer(config.d_model, config.heads, config.d_ff, **settings)

    def embed(ids, positions):
        learned = config.positions == "learned"
        table = positions.table if learned else paper_positions(ids.size(1), config.d_model).to(matrix)
        return matrix[ids] * math.sqrt(config.d_model) + table[: ids.size(1)]

    padding = torch.arange(source.size(1)) >= source_lengths[:, None]
    future = torch.ones(target.size(1), target.size(1), dtype=torch.bool).triu(1)
    memory = embed(source, network.source_positions)
    for layer in network.encoder:
        masks = {"src_key_padding_mask": padding}
        memory = torch.func.functional_call(encoder_layer, _torch_layer_weights(layer), (memory,), masks)
    memory = network.encoder_norm(memory)
    x = embed(target, network.target_positions)
    for layer in network.decoder:
        masks = {"tgt_mask": future, "memory_key_padding_mask": padding}
        x = torch.func.functional_call(decoder_layer, _torch_layer_weights(layer), (x, memory), masks)
    return network.decoder_norm(x) @ matrix.T


def padded(sentences):
    return nn.utils.rnn.pad_sequence([torch.tensor(sentence) for sentence in sentences], batch_first=True)


def smoothed_loss(logits, labels, smoothing):
    wanted = torch.full_like(logits, smoothing / (logits.size(-1) - 1)).scatter(-1, labels[..., None], 1 - smoothing)
    return -(wanted * logits.log_softmax(-1)).sum(-1)


def reference_loss(network, sources, targets, start_id, smoothing):
    """Summed over the real target tokens."""
    inputs = padded([[start_id, *target[:-1]] for target in targets])
    logits = reference_logits(network, padded(sources), inputs, torch.tensor([len(source) for source in sources]))
    real = torch.arange(inputs.size(1)) < torch.tensor([len(target) for target in targets])[:, None]
    return smoothed_loss(logits, padded(targets), smoothing)[real].sum()
