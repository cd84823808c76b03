"""The attention weights of one sentence pair, which the fused kernel never writes down."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from model.attention import Attention, CrossAttention, SelfAttention, split_heads
from model.config import NO_CUE, Cue
from model.kernels.packing import Layout, Packed
from model.kernels.window import band
from model.transformer import Transformer


@dataclass(frozen=True)
class AttentionMaps:
    """Each is [layers, heads, queries, keys], on the CPU, and each row sums to one."""

    encoder: Tensor  # source to source
    decoder: Tensor  # row i predicts target token i; its keys are the start symbol and the tokens before i
    cross: Tensor  # row i predicts target token i; its keys are the source


@torch.no_grad()
def attention_maps(
    network: Transformer, source_ids: list[int], target_ids: list[int], start_id: int, cue: Cue = NO_CUE
) -> AttentionMaps:
    """Both sentences are taken as given, so each should end with the end symbol. `network` is in evaluation mode.

    The cue is no part of the text. What is left without it is scaled to sum to one.
    """
    device = network.embedding.weight.device
    source_ids, target_ids = [*cue.source, *source_ids], [*cue.target, *target_ids]
    read, written = len(cue.source), len(cue.target)
    with _projections(network) as outputs:
        network.states(Packed.of([source_ids], device), Packed.of([target_ids], device).shifted(start_id))

    # A long sentence may have been given filler rows, which are cut off again.
    sources, targets = len(source_ids), len(target_ids)

    def own(attention: SelfAttention) -> Tensor:
        rows = targets if attention.causal else sources
        queries, keys = outputs[attention.query_key_value][:rows, : 2 * attention.key_width].chunk(2, -1)
        positions = network.target_positions if attention.causal else network.source_positions
        mask = positions.bias_within(Layout.of(torch.tensor([rows]), device))
        if mask is None and (attention.causal or attention.window):
            places = torch.arange(rows, device=device)
            mask = band(places - places[:, None], attention.window or rows, attention.causal)
        first = written if attention.causal else read
        return _weights(attention, queries[first:], keys[first:], None if mask is None else mask[..., first:, first:])

    def cross(attention: CrossAttention) -> Tensor:
        keys = outputs[attention.key_value][read:sources, : attention.key_width]
        return _weights(attention, outputs[attention.query][written:targets], keys)

    return AttentionMaps(
        torch.stack([own(module) for module in network.encoder.modules() if isinstance(module, SelfAttention)]),
        torch.stack([own(module) for module in network.decoder.modules() if isinstance(module, SelfAttention)]),
        torch.stack([cross(module) for module in network.decoder.modules() if isinstance(module, CrossAttention)]),
    )


@contextmanager
def _projections(network: Transformer) -> Iterator[dict[nn.Module, Tensor]]:
    """What each attention's linear layers put out in this thread. Others may be using the network meanwhile."""
    outputs: dict[nn.Module, Tensor] = {}
    thread = threading.get_ident()

    def keep(layer: nn.Module, _: object, output: Tensor) -> None:
        if threading.get_ident() == thread:
            outputs[layer] = output

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, Attention):
                for layer in module.children():
                    hooks.enter_context(layer.register_forward_hook(keep))
        yield outputs


def _weights(attention: Attention, queries: Tensor, keys: Tensor, mask: Tensor | None = None) -> Tensor:
    """[tokens, heads * d_k] each -> [heads, queries, keys]."""
    queries, keys = split_heads(queries[None], attention.heads), split_heads(keys[None], attention.heads)
    return attention.weights(queries, keys, mask)[0].cpu()
