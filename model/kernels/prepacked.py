"""Lays out the decoder's matrices once, as the CPU's kernels read them.

A decoding step multiplies a few rows by every matrix, and a plain product spends up to half its time on that layout.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from model.kernels.products import has_onednn_on_amd

# Only a hint for the layout, which serves any number of rows.
TYPICAL_ROWS = 128
# A call to oneDNN costs more than one to MKL, which a small matrix does not repay.
MIN_ONEDNN_WEIGHTS = 100_000


class PrepackedLinear:
    """Not a module, whose call would cost as much as a small product."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight, bias
        # On AMD's processors, with AVX-512 or without, MKL gains little from its own layout.
        self.uses_onednn = has_onednn_on_amd() and weight.numel() >= MIN_ONEDNN_WEIGHTS
        # The operators that torch.compile uses for frozen weights.
        if self.uses_onednn:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), TYPICAL_ROWS)
            self.multiply = torch.ops.mkldnn._linear_pointwise.default
        else:
            self.packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.detach(), TYPICAL_ROWS)
            self.multiply = torch.ops.mkl._mkl_linear.default

    def __call__(self, x: Tensor) -> Tensor:
        if self.uses_onednn:
            return self.multiply(x, self.packed, self.bias, "none", [], "")
        return self.multiply(x, self.packed, self.weight, self.bias, x.shape[0])


def prepacked(network: Any) -> Any:
    """A `Transformer`'s twin for decoding only, which later changes to weights do not reach. Without MKL, itself."""
    shared = network.output_matrix
    if shared.device.type != "cpu" or shared.dtype != torch.float32 or not hasattr(torch.ops.mkl, "_mkl_linear"):
        return network
    # deepcopy takes these in place of copies.
    stand_ins: dict[int, Any] = {id(parameter): parameter for parameter in network.parameters()}
    for layer in network.decoder.modules():
        if isinstance(layer, nn.Linear):
            stand_ins[id(layer)] = PrepackedLinear(layer.weight, layer.bias)
    twin = copy.deepcopy(network, stand_ins)
    twin.logits = PrepackedLinear(shared, network.output_bias)
    return twin
