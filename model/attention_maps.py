"""The attention weights of one sentence pair, which the fused kernel never writes down."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from model.attention import Attention, CrossAttention, SelfAttention, split_heads
from model.kernels.packing import Packed
from model.kernels.window import band
from model.transformer import Transformer


@dataclass(frozen=True)
class AttentionMaps:
    """Each is [layers, heads, queries, keys], on the CPU, and each row sums to one."""

    encoder: Tensor  # source to source
    decoder: Tensor  # row i predicts target token i; its keys are the start symbol and the tokens before i
    cross: Tensor  # row i predicts target token i; its keys are the source


@torch.no_grad()
def attention_maps(network: Transformer, source_ids: list[int], target_ids: list[int], start_id: int) -> AttentionMaps:
    """Both sentences are taken as given, so each should end with the end symbol. `network` is in evaluation mode."""
    device = network.embedding.weight.device
    with _projections(network) as outputs:
        network.states(Packed.of([source_ids], device), Packed.of([target_ids], device).shifted(start_id))

    # A long sentence may have been given filler rows, which are cut off again.
    sources, targets = len(source_ids), len(target_ids)

    def own(attention: SelfAttention) -> Tensor:
        rows = targets if attention.causal else sources
        queries, keys = outputs[attention.query_key_value][:rows, : 2 * attention.key_width].chunk(2, -1)
        return _weights(attention, queries, keys, attention.causal, attention.window)

    def cross(attention: CrossAttention) -> Tensor:
        keys = outputs[attention.key_value][:sources, : attention.key_width]
        return _weights(attention, outputs[attention.query][:targets], keys)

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


def _weights(
    attention: Attention, queries: Tensor, keys: Tensor, causal: bool = False, window: int | None = None
) -> Tensor:
    """[tokens, heads * d_k] each -> [heads, queries, keys]."""
    queries, keys = split_heads(queries[None], attention.heads), split_heads(keys[None], attention.heads)
    positions = torch.arange(keys.size(2), device=keys.device)
    mask = band(positions - positions[:, None], window or len(positions), causal) if causal or window else None
    return attention.weights(queries, keys, mask)[0].cpu()
